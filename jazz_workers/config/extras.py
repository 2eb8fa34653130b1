"""The extras of our package, which are installed only on request."""

import importlib.util

from jazz_workers.errors import ConfigError

_MODULES = {
    "web": ("fastapi", "uvicorn", "sse_starlette", "prometheus_client", "jwt", "ag_ui"),
    "documents": ("mammoth", "markdownify", "python_calamine", "PIL"),
    "peers": ("a2a",),
    "telegram": ("aiogram", "linkify_it"),
    "slack": ("slack_bolt", "linkify_it"),
    "tracing": ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http"),
}


def require(extra: str, what: str) -> None:
    """Raise an error that says how to install an extra, if it is missing. `what` is the thing that needs it."""
    for module in _MODULES[extra]:
        try:
            found = importlib.util.find_spec(module)
        except ModuleNotFoundError:
            found = None
        if not found:
            fix = f"in a clone of Jazz Workers, run `pip install '.[{extra}]'` or `uv tool install '.[all]'`"
            raise ConfigError(f"{what} needs {module}: {fix}")
