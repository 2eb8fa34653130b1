"""What a chat is told of a run that has not succeeded: what happened, and what to do next.

The engine's own error is written for an operator, with flags, paths and ids, so a chat gets these words instead.
"""

from collections.abc import Mapping
from typing import Any

from jazz_bridges.formatting.spans import Span, shorten
from jazz_workers import RunSummary

_GO_ON = 'Write "go on", or ask for less at once.'
_REPHRASE = "Put it another way, or begin afresh with {prefix}new."
_TELL_OWNER = "Tell this bot's owner, who finds the details in the console."
_OTHER_MODEL = "Try again, or choose another model with {prefix}model."
_NEXT_TIME = "It runs again at its next time, and I say this only once a day. To cancel it, send {prefix}routines."
#: For each error code: what happened, and what to do next.
FAILURES = {
    "max_iterations": ("this took more steps than one request may have", _GO_ON),
    "timeout": ("this took longer than one request may", _GO_ON),
    "output_limit": ("my answer grew too long", _GO_ON),
    "budget_exceeded": ("this would cost more than one request may", _GO_ON),
    "no_model": ("no model is set up for me", "This bot's owner can set one with `jazz-workers init`."),
    "model_unknown": ("my settings name a model that no provider knows", _TELL_OWNER),
    "model_auth": ("the key for the model's provider is missing or refused", _TELL_OWNER),
    "model_quota": ("the account with the model's provider has no credit left", "This bot's owner must top it up."),
    "model_unavailable": ("the model's provider is not answering", "Send your message again in a while."),
    "model_rejected": ("the model's provider rejected the request", _REPHRASE),
    "model_refused": ("the model's provider would not answer that", _REPHRASE),
    "model_empty_reply": ("the model kept answering with nothing", _OTHER_MODEL),
    "model_bad_call": ("the model kept making calls that were not valid", _OTHER_MODEL),
    "model_unpriced": ("I have a budget, but do not know what this model costs", _TELL_OWNER),
    "model_no_tools": ("this model cannot use my tools", "Choose another with {prefix}model."),
    "model_signature": ("the model's provider refused our earlier messages", "Begin afresh with {prefix}new."),
    "model_image": ("the model's provider refused a picture", "Begin afresh with {prefix}new, and send another."),
    "context_overflow": ("this is too much for the model to read", "Begin afresh with {prefix}new, and send less."),
    "invalid_output": ("my answer did not have the form that it must have", _REPHRASE),
    "meltdown": ("I was going in circles", _REPHRASE),
    "rejected": ("{error}", "Put it another way."),  # These are the words of the owner's own hook.
    "no_worker": ("no worker has the folder or the code that this needs", _TELL_OWNER),
}
_FAULT = ("something went wrong on my side", _TELL_OWNER)
_DAILY_BUDGET = ("today's budget is used up", "A new one begins at midnight UTC, or this bot's owner can raise it.")


def notice(ending: Mapping[str, Any], run: RunSummary | None, prefix: str) -> list[Span]:
    """`ending` is the data of the run's `ended` letter."""
    which = f' "{run.title}"' if run and not run.conversation_id else ""
    if ending["status"] == "cancelled":
        return [Span(f"Stopped{which}.", ("italic",))]
    what, advice = _DAILY_BUDGET if ending.get("isSharedBudget") else FAILURES.get(ending.get("errorCode", ""), _FAULT)
    if which and "owner" not in advice:  # There is no conversation in which to try again.
        advice = _TELL_OWNER
    if ending.get("routine"):
        advice += f" {_NEXT_TIME}"
    error = shorten(ending.get("error", ""), 300).rstrip(".")
    return [
        Span(f"I could not finish{which}: ", ("bold",)),
        Span(f"{what}. {advice}".format(prefix=prefix, error=error)),
    ]
