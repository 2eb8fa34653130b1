"""A user's last word counts: no side effect starts while the model has yet to read a message from them.

The exception is a call that a person approved after the message came. A parent cannot read a message while it waits
for sub-agents, so they are given a copy, and the same rule holds for them.
"""

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import ends_of

MAX_RELAYED_CHARS = 4000
SKIPPED = (
    "Skipped: the user sent a message before this call started, so nothing was done. Read that message, which "
    "follows, and make the call again if it is still wanted."
)
WITHDRAWN = (
    "Withdrawn: the user sent a message instead of deciding, so nothing was done. Read that message, which follows, "
    "and make the call again if it is still wanted."
)
WITHDRAWN_BY_ANOTHER = (
    "Withdrawn: an approver sent a message instead of deciding, so nothing was done. You get it once you have "
    "answered. Do not make the call again now: say briefly what is left undone."
)


def is_overtaken(run: RunState, call: CallState) -> bool:
    """Return whether a message has come that must be read before this call may have an effect."""
    approved_since = call.decided is not None and call.decided_after_messages == run.messages
    return run.user_waits and not approved_since


def relayed(message: e.Steered) -> e.Steered:
    """Make the copy of a message that goes to the sub-agents which its run is waiting for."""
    text = (
        "[The user has written to the agent that gave you your task. That agent will answer them. If the message "
        "changes or withdraws your task, act on it; otherwise go on with your task.]\n"
        + ends_of(message.text, MAX_RELAYED_CHARS)
    )
    return e.Steered(text=text, principal=message.principal, is_relayed=True)
