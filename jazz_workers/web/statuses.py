"""The HTTP status of each of our errors. Flower uses this too, so it must not need the extra `web`."""

from jazz_workers import errors

_STATUSES: dict[type[errors.JazzError], int] = {
    errors.NotPermitted: 403,
    errors.RunNotFound: 404,
    errors.ApprovalNotFound: 404,
    errors.TokenNotFound: 404,
    errors.RunConflict: 409,
    errors.AlreadyDecided: 409,
    errors.RedisUnavailable: 503,
}


def http_status_of(error: errors.JazzError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
