"""The log of a long-running process, with secrets taken out and control characters escaped."""

import contextlib
import json
import logging
import sys
import time
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, TextIO

from jazz_workers.config.settings import Settings
from jazz_workers.core.text import Redactor, escape_controls

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)


class RepeatedLog:
    """Logs a message at most once a minute, for a fault that is met many times a second."""

    QUIET_S = 60

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._logged: set[str] = set()
        self._since = time.monotonic()

    def warning(self, message: str) -> None:
        self._write(logging.WARNING, message)

    def error(self, message: str) -> None:
        self._write(logging.ERROR, message)

    def _write(self, level: int, message: str) -> None:
        if time.monotonic() - self._since > self.QUIET_S:
            self._logged.clear()
            self._since = time.monotonic()
        if message not in self._logged:
            self._logged.add(message)
            self._log.log(level, "%s", message)


class _Redacting:
    """Stands in for a standard stream, and redacts our log and whatever a plugin prints."""

    def __init__(self, stream: TextIO, redact: Redactor) -> None:
        self._stream = stream
        self._redact = redact

    def write(self, text: str) -> int:
        self._stream.write(self._redact(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class TextFormatter(logging.Formatter):
    """Only a record's first line begins at the margin, so that no one's words can pass for a record of their own."""

    def __init__(self, redact: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(self._redact(super().format(record))).replace("\n", "\n    ")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"at": at, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        more = {"runId": current_run.get(), "exception": record.exc_info and self.formatException(record.exc_info)}
        return json.dumps(fields | {name: value for name, value in more.items() if value})


def log_to_stderr(settings: Settings) -> logging.Handler:
    sys.stdout = _Redacting(sys.stdout, settings.redact)
    sys.stderr = _Redacting(sys.stderr, settings.redact)
    as_json = settings.env.get("JAZZ_LOG_FORMAT", "").strip().lower() == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else TextFormatter(settings.redact))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(as_json)
    for ours in ("jazz_workers", "jazz_bridges"):
        logging.getLogger(ours).setLevel(logging.INFO)
    return handler


@contextlib.contextmanager
def plugins_may_configure(handler: logging.Handler) -> Iterator[None]:
    """Let the plugins that are imported in this block set up logging as if no one had.

    Our records then go to their handlers too. They still reach our own, unless one of theirs writes to the same place.
    """
    ours = logging.getLogger("jazz_workers")
    logging.root.removeHandler(handler)
    ours.addHandler(handler)
    try:
        yield
    finally:
        for name, logger in logging.root.manager.loggerDict.items():
            if name.partition(".")[0] == ours.name and isinstance(logger, logging.Logger):
                logger.disabled = False  # `dictConfig` disables every logger that it finds, unless it is told not to.
        theirs = {*logging.root.handlers, *ours.handlers} - {handler}
        stream = getattr(handler, "stream", None)
        ours.removeHandler(handler)
        if not any(getattr(each, "stream", None) is stream for each in theirs):
            (logging.root if ours.propagate else ours).addHandler(handler)
