"""The words that a run option can be set to. This module imports nothing heavy, because `--help` loads it."""

from typing import Any, Literal

from typing_extensions import TypeVar

#: The types of a run's context and of its output.
ContextT = TypeVar("ContextT", default=Any)
OutputT = TypeVar("OutputT", default=Any)

Risk = Literal["read-only", "low-risk", "high-risk"]
Reasoning = Literal["none", "minimal", "low", "medium", "high"]
HookPoint = Literal["input", "before_tool", "after_tool", "output"]
#: Who decides a call that the policy does not allow. To the engine `ask` is `wait`: only who answers differs.
OnApproval = Literal["ask", "wait", "deny"]
#: What a message does to the conversation's active run.
OnMessage = Literal["steer", "queue", "interrupt"]
#: What a tenant's token may do.
Right = Literal["run", "read", "approve"]
