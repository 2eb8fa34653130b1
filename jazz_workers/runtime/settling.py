"""Settling an interrupted call by asking its tool's own `check`.

A value is believed at once. `NotDone` is believed only if it was asked for after the attempt's deadline and one lease
more: until then the attempt may still be under way, on a worker that is cut off or at the far end of a request.
"""

from enum import Enum
from typing import Any

from jazz_workers.errors import NotDone
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.invocation import Returned, formatted
from jazz_workers.tools.framework.tool_context import ToolContext
from jazz_workers.tools.framework.user_functions import FunctionFailed, wrong_value

MAX_STARTS = 3


class Unsettled(Enum):
    NOT_DONE = "not done"
    UNKNOWN = "unknown"


async def ask_check(
    code: RunCode, tool: Tool[..., Any], arguments: dict[str, Any], ctx: ToolContext
) -> Returned | Unsettled:
    if not tool.check:  # A deploy has taken it away.
        return Unsettled.UNKNOWN
    what = f"the check of {tool.name}"
    try:
        value = await code.call(what, tool.check, arguments, ctx, timeout_s=tool.timeout_s, expected=(NotDone,))
        # These are what a lookup gives when it finds nothing, and must not pass for a receipt.
        if value is None or value is False or value is NotDone or isinstance(value, NotDone):
            raise wrong_value(what, value, "the call's result, or else raise NotDone")
    except NotDone:
        return Unsettled.NOT_DONE
    except FunctionFailed:
        return Unsettled.UNKNOWN
    return (await formatted(tool, value))._replace(is_settled=True)
