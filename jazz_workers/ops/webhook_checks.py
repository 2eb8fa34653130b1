"""What `doctor` finds wrong with the settings for webhooks."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from jazz_workers.client.validation import check_deliver, find_workspace
from jazz_workers.config.agents import find_flow, load_agent
from jazz_workers.config.endpoints import addresses_by_table, inbound_keys, standard_keys
from jazz_workers.config.jazz_toml_serving import WebhookSection
from jazz_workers.config.settings import Settings
from jazz_workers.errors import ConfigError, JazzError
from jazz_workers.tools.framework.code import Code


def webhook_problems(settings: Settings, code: Code | None) -> Iterator[str]:
    """Yield a sentence for each thing that would stop a process, or make a delivery fail."""
    for table, check in _checks(settings, code):
        try:
            check()
        except JazzError as error:
            yield f"{table}: {error}"


def _checks(settings: Settings, code: Code | None) -> Iterator[tuple[str, Callable[[], object]]]:
    for name, endpoint in settings.file.deliver.items():
        yield f"[deliver.{name}]", partial(standard_keys, settings, endpoint.secret_env)
    for table, address in addresses_by_table(settings).items():
        yield table, partial(check_deliver, settings, address)
    for name, hook in settings.file.webhooks.items():
        table = f"[webhooks.{name}]"
        yield table, partial(inbound_keys, settings, hook)
        if hook.workspace:
            yield table, partial(find_workspace, settings.beside_config(hook.workspace))
        if code:
            yield table, partial(_check_target, settings, code, hook)


def _check_target(settings: Settings, code: Code, hook: WebhookSection) -> None:
    if hook.agent:
        load_agent(settings, Path.cwd(), hook.agent, {name: each.definition for name, each in code.agents.items()})
    if hook.flow:
        flow = find_flow(hook.flow, {name: each.definition for name, each in code.flows.items()})
        if "payload" not in (flow.input_schema or {}).get("properties", {}):
            raise ConfigError(f"the flow {hook.flow} needs a parameter named payload, which gets the body")
