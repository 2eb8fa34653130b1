"""A process's settings: its environment and its `jazz.toml`."""

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit
from zoneinfo import ZoneInfo

from jazz_workers.config.archive_address import ArchiveAddress, parse_archive_url
from jazz_workers.config.jazz_toml import ConfigFile, parse_config, read_config
from jazz_workers.config.jazz_toml_bridges import BridgeSection
from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.config.marked_secrets import marked
from jazz_workers.config.proxies import proxy_passwords
from jazz_workers.config.redis_address import Address, parse_address
from jazz_workers.config.secrets_file import read_secrets
from jazz_workers.config.text_files import find_in_any_case, read_text
from jazz_workers.config.variables import VARIABLE, UnsetVariable, fill_variables, with_defaults
from jazz_workers.core.chats import BRIDGES
from jazz_workers.core.text import Redactor
from jazz_workers.errors import ConfigError

#: If no model is set, the first of these keys that is in the environment chooses one.
DEFAULT_MODELS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5",
    "OPENAI_API_KEY": "openai/gpt-5.5",
    "GEMINI_API_KEY": "gemini/gemini-flash-latest",
    "MISTRAL_API_KEY": "mistral/mistral-large-latest",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-flash",
    "XAI_API_KEY": "xai/grok-latest",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
}
#: The variable that holds the key of each of those providers.
USUAL_KEY_VARIABLES = {model.partition("/")[0]: variable for variable, model in DEFAULT_MODELS.items()}
#: `up` gives its children the path of a copy of `jazz.toml` that it has checked, and the secrets in their environment.
CHECKED_CONFIG = "_JAZZ_CHECKED_CONFIG"
OLLAMA_ADDRESS = "http://localhost:11434"
_SECRET_NAME = re.compile(r"((^|_)(API_?KEY|ACCESS_KEY|SECRET(_KEY)?|TOKEN)|PASSWORD)$", re.IGNORECASE)
#: A password such as "postgres" is not hidden, because that would mangle every text that has the word.
_JUST_A_WORD = re.compile(r"[A-Za-z][a-z]{,11}")


@dataclass(frozen=True)
class Settings:
    home: Path
    config_path: Path
    file: ConfigFile
    namespace: str
    address: Address | None  # With None, the embedded Redis is used.
    env: Mapping[str, str] = field(repr=False)
    archive: ArchiveAddress | None = None

    @cached_property
    def redact(self) -> Redactor:
        """Hides every key and password that these settings know of in a text."""
        key_variables = {section.api_key_env for section in self.file.models.values()}
        key_variables |= {provider.api_key_env for provider in self.file.judge.providers}
        key_variables |= {hook.secret_env for hook in self.file.webhooks.values()}
        key_variables |= {endpoint.secret_env for endpoint in self.file.deliver.values()}
        key_variables |= {self.file.serve.jwt.key_env} if self.file.serve.jwt else set()
        passwords = [value.strip() for name, value in self.env.items() if _SECRET_NAME.search(name)]
        passwords += proxy_passwords(self.env)
        if self.archive:
            passwords.append(self.archive.password)
        if self.address:
            passwords += [self.address.password or "", self.address.sentinel_password or ""]
        named_texts: list[tuple[str, str]] = []
        for server in self.file.mcp.values():
            named_texts += [*server.env.items(), *server.headers.items(), ("client_secret", server.client_secret or "")]
            in_url = VARIABLE.findall(with_defaults(server.url or "", self.env))
            key_variables |= {variable for variable in in_url if _names_a_secret(variable)}
        for model in self.file.models.values():
            named_texts += [*model.headers.items(), *parse_qsl(urlsplit(model.api_base or "").query)]
        secrets = [with_defaults(text, self.env) for name, text in named_texts if _names_a_secret(name)]
        key_variables |= {variable for text in secrets for variable in VARIABLE.findall(text)}
        passwords += [text.removeprefix("Bearer ") for text in secrets if "${" not in text]
        keys = [value.strip() for name, value in self.env.items() if name in key_variables]
        passwords += [part for key in keys for part in key.split()]  # Two webhook secrets may share a variable.
        return Redactor(keys + [password for password in passwords if not _JUST_A_WORD.fullmatch(password)], marked)

    @property
    def offline(self) -> bool:
        return self.env.get("JAZZ_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")

    @cached_property
    def timezone(self) -> str:
        """The default time zone is that of the settings, or else this machine's, or else UTC."""
        from tzlocal import get_localzone_name

        with contextlib.suppress(LookupError, ValueError, OSError):
            return self.file.time.timezone or ZoneInfo(get_localzone_name() or "UTC").key
        return "UTC"

    @property
    def traces(self) -> bool:
        """Say whether the environment names an OpenTelemetry endpoint to send traces to."""
        is_off = self.env.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
        return not is_off and any(self.env.get(f"OTEL_EXPORTER_OTLP_{kind}ENDPOINT") for kind in ("", "TRACES_"))

    def is_secret(self, variable: str) -> bool:
        """Say whether an environment variable holds a secret, going by its name or by its value."""
        return bool(_SECRET_NAME.search(variable)) or self.redact.finds(self.env[variable])

    def state_dir(self) -> Path:
        """Return the folder for our own state, having made it and closed it to other users."""
        folder = self.home / "workers"
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(0o700)
        except OSError as error:
            raise ConfigError(f"cannot use {folder}: {error.strerror}; set JAZZ_HOME to a folder of yours") from error
        return folder

    def bridge(self, service: str) -> BridgeSection | None:
        return {"telegram": self.file.telegram, "slack": self.file.slack}.get(service)

    def principals_of(self, principal: str) -> tuple[str, ...]:
        """Return all the principals of the person who has this one, in the order of `[people]`."""
        return next((linked for linked in self.file.people.values() if principal in linked), (principal,))

    def chats_dir(self, service: str) -> Path:
        """Return the folder that holds a workspace for each chat of a service."""
        section = self.bridge(service)
        given = section.workspaces if section else None
        return self.beside_config(given or str(self.home / "chats")) / service

    @cached_property
    def tenants_dir(self) -> Path:
        """The folder that holds one for each tenant."""
        return self.beside_config(self.file.tenants.workspaces or str(self.home / "tenants"))

    def tenant_folder(self, tenant: str, principal: str | None = None) -> Path:
        """Return a tenant's folder, or within it the workspace of one of its principals."""
        return self.tenants_dir.joinpath(*map(_folder_name, filter(None, [tenant, principal])))

    def beside_config(self, path: str) -> Path:
        """Resolve a path from `jazz.toml`. A relative one starts at that file's folder."""
        return _path(path, self.config_path.parent)

    def is_chat_workspace(self, workspace: Path) -> bool:
        return any(folder in workspace.parents for folder in map(self.chats_dir, BRIDGES))

    def default_model(self) -> tuple[str, str | None]:
        """Return the model for a run that names none, and a notice if a key in the environment chose it."""
        if name := self.env.get("JAZZ_MODEL", "").strip() or self.file.model:
            return name, None
        if len(self.file.chat_models) == 1:
            return self.file.chat_models[0], None
        for variable, model in DEFAULT_MODELS.items():
            if self.env.get(variable, "").strip():
                return model, f"no model is set, so using {model} because {variable} is set"
        raise ConfigError(
            f"no model is set. Set one of {', '.join(DEFAULT_MODELS)}; or name a model with --model, JAZZ_MODEL or "
            f'model = "..." in {self.config_path}, such as ollama_chat/qwen3. `jazz-workers demo` needs no model'
        )

    def model(self, name: str) -> ModelSection:
        """Return the table of an alias in `jazz.toml`. Any other name is taken as LiteLLM's, with the defaults."""
        return self.file.models.get(name.lower()) or ModelSection(model=name)

    def api_base(self, section: ModelSection) -> str | None:
        """Return the address of a model's server. With None, LiteLLM uses the provider's usual one."""
        if section.api_base or not section.provider.startswith("ollama"):
            return section.api_base
        return self.env.get("OLLAMA_API_BASE", "").strip().rstrip("/") or OLLAMA_ADDRESS


def locations(env: Mapping[str, str]) -> tuple[Path, Path]:
    """Return the paths of `JAZZ_HOME` and of `jazz.toml`."""
    home = _path(env.get("JAZZ_HOME") or "~/.jazz")
    named = env.get("JAZZ_CONFIG")
    return home, _path(named) if named else find_in_any_case(home, "jazz.toml")


def load_settings(env: Mapping[str, str] | None = None) -> Settings:
    env = dict(os.environ if env is None else env)
    try:
        home, path = locations(env)
        if checked_copy := env.get(CHECKED_CONFIG):
            file = parse_config(read_text(Path(checked_copy)), path)
        else:
            env |= {name: value for name, value in read_secrets(home).items() if not env.get(name)}
            file = read_config(path) if env.get("JAZZ_CONFIG") or path.exists() else ConfigFile()
    except OSError as error:
        raise ConfigError(f"cannot read {error.filename}: {error.strerror}") from error
    namespace = env.get("JAZZ_NAMESPACE") or "jazz"
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", namespace):
        raise ConfigError("JAZZ_NAMESPACE must be 1 to 64 letters, digits, dots, dashes or underscores")
    if env.get("JAZZ_LOG_FORMAT", "").strip().lower() not in ("", "text", "json"):
        raise ConfigError("JAZZ_LOG_FORMAT must be text or json")
    url = env.get("JAZZ_REDIS_URL", "").strip()
    address = parse_address(url) if url else None
    archive = _archive_address(file, env, path.parent, None if address else home / "workers" / "archive.db")
    return Settings(home, path, file, namespace, address, env, archive)


def _archive_address(
    file: ConfigFile, env: Mapping[str, str], folder: Path, default: Path | None
) -> ArchiveAddress | None:
    def value_of(found: re.Match[str]) -> str:
        is_password = found.string[: found.start()].endswith(":") and found.string[found.end() :].startswith("@")
        return quote(env[found[1]], safe="") if is_password else env[found[1]]

    url = file.archive.url and with_defaults(file.archive.url, env)
    if not url:
        return ArchiveAddress(file=default) if default and url is None else None
    try:
        return parse_archive_url(fill_variables(url, env, value_of), folder)
    except UnsetVariable as unset:
        raise ConfigError(f"[archive] url needs the variable {unset}, which is not set") from None


def _names_a_secret(name: str) -> bool:
    """Say whether the name of a variable, a header or a query's parameter suggests that its value is a secret."""
    return bool(re.search("key|token|secret|passw|auth|credential", name, re.IGNORECASE))


def _folder_name(name: str) -> str:
    """Give each name a folder of its own, also on a file system that ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        return name
    return f"{re.sub(r'[^a-z0-9]', '-', name.lower())}+{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def _path(text: str, within: Path = Path()) -> Path:
    return (within / os.path.expanduser(text)).resolve()  # noqa: PTH111 (pathlib raises for an unknown user)
