"""The addresses to which runs may be delivered as webhooks, and the secrets with which webhooks are signed."""

import base64
import re
from typing import NamedTuple

from yarl import URL

from jazz_workers.config.jazz_toml_serving import EndpointSection, WebhookSection
from jazz_workers.config.settings import Settings
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ConfigError, InputError

MAX_URL_CHARS = 2000
MIN_SECRET_BYTES = 16
HOW_TO_MAKE_ONE = 'make one with `echo "whsec_$(openssl rand -base64 24)"`'


class Endpoint(NamedTuple):
    url: URL
    section: EndpointSection


def endpoint_for(settings: Settings, address: str) -> Endpoint:
    """Find the table of `[deliver]` that allows an address. Of several, the one with the longest path counts."""
    try:
        url = URL(address.strip()).with_fragment(None)
        origin = url.origin()
    except ValueError:
        raise InputError(f"deliver: {excerpt(repr(address), 80)} is not a URL") from None
    # A receiver may read any of these as a way out of the path that is allowed.
    if len(address) > MAX_URL_CHARS or "@" in url.raw_authority or re.search(r"(?i)%2f|%5c|%25|\.\.", url.raw_path):
        rule = f"up to {MAX_URL_CHARS:,} characters, no user or password, and no encoded slash or percent sign"
        raise InputError(f"deliver: a URL may have {rule}")
    allowing = [
        section
        for section in settings.file.deliver.values()
        if (base := URL(section.url)).origin() == origin and f"{url.path}/".startswith(f"{base.path.rstrip('/')}/")
    ]
    if not allowing:
        cure = f"add a table [deliver.NAME] with its url and secret_env to {settings.config_path.name}"
        raise InputError(f"deliver: {excerpt(str(url.with_query(None)), 120)} is not an allowed address: {cure}")
    return Endpoint(url, max(allowing, key=lambda section: len(URL(section.url).path)))


def addresses_by_table(settings: Settings) -> dict[str, str]:
    """Return each `deliver` that the settings themselves have."""
    given = {f"[webhooks.{name}]": hook.deliver for name, hook in settings.file.webhooks.items()}
    given["[serve]"] = settings.file.serve.deliver
    return {table: address for table, address in given.items() if address is not None}


def inbound_keys(settings: Settings, hook: WebhookSection) -> list[bytes]:
    """Return the keys with one of which a request to a webhook must be signed."""
    if hook.signature == "github":
        return [secret.encode() for secret in _secrets_in(settings, hook.secret_env)]
    return standard_keys(settings, hook.secret_env)


def _secrets_in(settings: Settings, variable: str) -> list[str]:
    """Return the secrets in a variable. While one is being replaced, it has two with a space between them."""
    if not (found := settings.env.get(variable, "").split()):
        raise ConfigError(f"the variable {variable} is not set, and should hold a webhook's secret")
    return found


def standard_keys(settings: Settings, variable: str) -> list[bytes]:
    """Return the keys in a variable whose secrets have the form of Standard Webhooks."""
    try:
        encoded = (secret.removeprefix("whsec_").rstrip("=") for secret in _secrets_in(settings, variable))
        keys = [base64.b64decode(text + "=" * (-len(text) % 4), validate=True) for text in encoded]
    except ValueError:
        keys = [b""]
    if min(map(len, keys)) < MIN_SECRET_BYTES:
        raise ConfigError(
            f"{variable} must be whsec_ and at least {MIN_SECRET_BYTES} bytes in base64; {HOW_TO_MAKE_ONE}"
        )
    return keys
