"""Errors, sorted by who must act. Every message names the cause and, where there is one, the fix."""


class JazzError(Exception):
    """The root of every error that Jazz Workers raises on purpose. `code` is a stable word."""

    code = "error"


class ConfigError(JazzError):
    """The operator must correct a setting, an agent file or a plugin."""

    code = "bad_config"


class InputError(JazzError, ValueError):
    """The caller must correct an argument."""

    code = "bad_input"


class RunNotFound(JazzError, LookupError):
    """No run has this id, or it has expired."""

    code = "run_not_found"


class RunConflict(JazzError):
    """The run is not in a state that allows this."""

    code = "run_conflict"


class ApprovalNotFound(JazzError, LookupError):
    """No approval has this id, or its run has expired."""

    code = "approval_not_found"


class TokenNotFound(JazzError, LookupError):
    """No token has this id, or it has expired."""

    code = "token_not_found"


class AlreadyDecided(JazzError):
    """The approval is no longer pending. The message says who decided it, or that it expired."""

    code = "already_decided"


class NotPermitted(JazzError):
    """This principal, tenant or token may not do that."""

    code = "not_permitted"


class RedisUnavailable(JazzError):
    """Redis cannot be reached, or will not serve us."""

    code = "redis_unavailable"


class RedisFull(RedisUnavailable):
    """Redis is at its `maxmemory`. Nothing was written."""

    code = "redis_full"


class ArchiveUnavailable(RedisUnavailable):
    """The archive cannot be reached. As with Redis, the caller may try again later."""

    code = "archive_unavailable"


class WaitTimeout(JazzError, TimeoutError):
    """The caller stopped waiting. The run was not cancelled."""

    code = "wait_timeout"


class ToolError(JazzError):
    """Raise this in a tool to give the model exactly this message as the call's result."""

    code = "tool_error"


class NotDone(JazzError):
    """Raise this in a tool's `check` if the interrupted call has had no effect, so that it may start again."""

    code = "not_done"


class TryLater(JazzError):
    """Raise this in a letter's handler to get the letter again: after `seconds`, or else after a growing pause."""

    code = "try_later"

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Undeliverable(JazzError):
    """Raise this in a letter's handler if no further try can help."""

    code = "undeliverable"


class OutcomeUnknown(JazzError):
    """A flow's call was interrupted, and may or may not have had its effect."""

    code = "outcome_unknown"
