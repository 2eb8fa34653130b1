"""Sorts aiogram's errors into those that are worth another try and those that are final."""

import contextlib
from collections.abc import Iterator

import aiohttp
from aiogram import exceptions

from jazz_workers import TryLater, Undeliverable

_FINAL = (exceptions.TelegramBadRequest, exceptions.TelegramForbiddenError, exceptions.TelegramEntityTooLarge)


@contextlib.contextmanager
def translate_errors() -> Iterator[None]:
    """Raise `TryLater` or `Undeliverable` in place of an error from a call to Telegram."""
    try:
        yield
    except exceptions.TelegramRetryAfter as error:
        raise TryLater(f"Telegram asks us to wait {error.retry_after}s", error.retry_after) from error
    except _FINAL as error:
        raise Undeliverable(error.message.removeprefix("Bad Request: ").removeprefix("Forbidden: ")) from error
    except exceptions.TelegramAPIError as error:
        raise TryLater(f"Telegram: {error.message}") from error
    except (exceptions.ClientDecodeError, aiohttp.ClientError, TimeoutError) as error:
        raise TryLater(f"Telegram gave no usable reply ({type(error).__name__})") from error
