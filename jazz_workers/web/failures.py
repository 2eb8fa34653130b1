"""Turning an error into a response."""

import logging
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from jazz_workers import errors
from jazz_workers.config.sections import explain_error
from jazz_workers.web.statuses import http_status_of

log = logging.getLogger(__name__)

#: Where a request's scope says that the operator has sent it.
IS_OPERATOR = "jazz.is_operator"
#: The routes whose errors have the shape that OpenAI's clients read.
_AS_OPENAI = ("/v1/models", "/v1/chat/")
_CODES = {
    401: "unauthorized",
    403: "not_permitted",
    404: "not_found",
    405: "bad_method",
    408: "too_slow",
    413: "too_large",
}


class Refusal(Exception):
    """An error that only HTTP has."""

    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = {**({"WWW-Authenticate": "Bearer"} if status == 401 else {}), **(headers or {})}


def route_path(request: Request) -> str:
    """Return a request's path without the prefix at which we are mounted."""
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", "").rstrip("/"))


def openai_error(code: str, message: str) -> dict[str, object]:
    return {"error": {"message": message.encode(errors="replace").decode(), "type": code, "code": code, "param": None}}


def failure(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Build an error's response. Its body has the same shape as an error of the command line."""
    valid_text = message.encode(errors="replace").decode()
    return JSONResponse({"ok": False, "error": valid_text, "errorCode": code}, status, headers)


async def handle_error(request: Request, error: Exception) -> Response:
    refusal = as_refusal(request, error)
    if route_path(request).startswith(_AS_OPENAI):
        headers = refusal.headers | {"x-should-retry": "false"}
        return JSONResponse(openai_error(refusal.code, str(refusal)), refusal.status, headers)
    return failure(refusal.status, refusal.code, str(refusal), refusal.headers)


def as_refusal(request: Request, error: Exception) -> Refusal:
    """Only the operator is told the details of a fault on our side, since they name paths and addresses."""
    match error:
        case Refusal():
            return error
        case errors.RedisUnavailable() | errors.ConfigError() if not request.scope.get(IS_OPERATOR):
            log.error("a request has failed: %s", error)
            if isinstance(error, errors.ConfigError):
                return Refusal(500, error.code, "the server's settings are wrong; its log has the details")
            return Refusal(503, error.code, "the server cannot use its store just now; try again")
        case errors.JazzError():
            return Refusal(http_status_of(error), error.code, str(error))
        case RequestValidationError():
            return Refusal(400, errors.InputError.code, _first_problem(error))
        case HTTPException():
            return Refusal(
                error.status_code, _CODES.get(error.status_code, "bad_input"), str(error.detail), error.headers
            )
    return Refusal(500, "internal", "a fault in Jazz Workers; the server's log has the details")


def _first_problem(error: RequestValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return "the body is not JSON"
    # A location begins with `body` or `query`, which is left out where a field's name follows.
    return explain_error(first | {"loc": first["loc"][1:] or first["loc"]})
