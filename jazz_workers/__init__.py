"""Jazz Workers: LLM agents that do not die with their process.

Public is what this module and `jazz_workers.testing` export, and nothing else.
"""

# No import runs here, not even of `typing`: under `python -m` the current folder is still on `sys.path`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from jazz_workers.agents.agent import Agent
    from jazz_workers.agents.flow import flow
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.client.async_run import AsyncRun
    from jazz_workers.client.mailbox import Letter, Mailbox
    from jazz_workers.client.sync_client import Client, Run
    from jazz_workers.core.api_models import (
        Approval,
        Budget,
        Conversation,
        Deleted,
        FleetInfo,
        Grant,
        Message,
        Reminder,
        RunInfo,
        RunResult,
        RunSummary,
        SentRequest,
        Token,
        ToolCall,
        UsageRow,
    )
    from jazz_workers.core.journal import typed_events as events
    from jazz_workers.core.journal.events import Event
    from jazz_workers.errors import (
        AlreadyDecided,
        ApprovalNotFound,
        ConfigError,
        InputError,
        JazzError,
        NotDone,
        NotPermitted,
        OutcomeUnknown,
        RedisFull,
        RedisUnavailable,
        RunConflict,
        RunNotFound,
        TokenNotFound,
        ToolError,
        TryLater,
        Undeliverable,
        WaitTimeout,
    )
    from jazz_workers.runtime.flows.context import FlowContext
    from jazz_workers.tools.framework.definition import tool
    from jazz_workers.tools.framework.hooks import Ask, Reject, Replace, hook
    from jazz_workers.tools.framework.result_images import Image
    from jazz_workers.tools.framework.tool_context import ToolContext
    from jazz_workers.tools.framework.worker_functions import lifespan, model_key
    from jazz_workers.web.caller import Caller
    from jazz_workers.web.mounting import create_app

__all__ = [
    "Agent",
    "AlreadyDecided",
    "Approval",
    "ApprovalNotFound",
    "Ask",
    "AsyncClient",
    "AsyncRun",
    "Budget",
    "Caller",
    "Client",
    "ConfigError",
    "Conversation",
    "Deleted",
    "Event",
    "FleetInfo",
    "FlowContext",
    "Grant",
    "Image",
    "InputError",
    "JazzError",
    "Letter",
    "Mailbox",
    "Message",
    "NotDone",
    "NotPermitted",
    "OutcomeUnknown",
    "RedisFull",
    "RedisUnavailable",
    "Reject",
    "Reminder",
    "Replace",
    "Run",
    "RunConflict",
    "RunInfo",
    "RunNotFound",
    "RunResult",
    "RunSummary",
    "SentRequest",
    "Token",
    "TokenNotFound",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "TryLater",
    "Undeliverable",
    "UsageRow",
    "WaitTimeout",
    "create_app",
    "events",
    "flow",
    "hook",
    "lifespan",
    "model_key",
    "tool",
]

#: The modules that define those names, the lightest first.
_HOMES = (
    "errors",
    "core.api_models",
    "core.journal.events",
    "tools.framework.tool_context",
    "tools.framework.result_images",
    "tools.framework.definition",
    "tools.framework.hooks",
    "tools.framework.worker_functions",
    "runtime.flows.context",
    "agents.flow",
    "client.async_client",
    "client.async_run",
    "client.sync_client",
    "client.mailbox",
    "agents.agent",
    "web.caller",
    "web.mounting",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load only as much as the name needs, so that a plugin does not pay for the client."""
        from importlib import import_module

        if name == "events":
            return import_module(f"{__name__}.core.journal.typed_events")
        for home in _HOMES if name in __all__ else ():
            module = import_module(f"{__name__}.{home}")
            if getattr(value := getattr(module, name, None), "__module__", None) == module.__name__:
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
