"""Asking the hooks of one point, in their order. Each sees what the one before it has left.

The first that rejects or fails has the last word. Whatever is not clearly a pass counts as a failure.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from jazz_workers.config.canonical_json import canonical
from jazz_workers.core.journal import entries as e
from jazz_workers.core.text import Redactor, excerpt
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.tools.framework.hooks import Ask, Hook, Reject, Replace
from jazz_workers.tools.framework.result_format import as_text
from jazz_workers.tools.framework.tool_context import ToolContext
from jazz_workers.tools.framework.user_functions import FunctionFailed, call_function, wrong_value

MAX_REASON_CHARS = 4000
MAX_REPLACEMENT_BYTES = 2**20


async def ask_hooks(
    code: RunCode, point: e.HookPoint, text: str, ctx: ToolContext, redact: Redactor, *, with_inherited: bool = True
) -> e.Verdict:
    """Return the hooks' verdict on a text. At `before_tool`, the text is the JSON of `ctx.tool_call`'s arguments."""
    said: dict[str, Any] = {}
    current = text
    try:
        for hook in code.hooks(point, with_inherited=with_inherited):
            match await _ask(code, hook, current, ctx):
                case None:
                    continue
                case Replace(value):
                    replacement = _as_text(hook, value, redact, for_model=not code.is_flow)
                    said |= {"hook": hook.name} if replacement != current and "reason" not in said else {}
                    current = replacement
                case Reject(reason):
                    said = {"outcome": "rejected", "hook": hook.name, "reason": _reason(hook, reason, redact)}
                    return e.Verdict(point=point, call_id=ctx.call_id or None, **said)
                case Ask(reason) if point == "before_tool":
                    said = {"outcome": "asked", "hook": hook.name, "reason": _reason(hook, reason, redact)}
                case other:
                    can_ask = ", Ask" if point == "before_tool" else ""
                    raise wrong_value(f"the hook {hook.name}", other, f"None, Replace{can_ask} or Reject")
    except FunctionFailed as error:
        return e.Verdict(point=point, call_id=ctx.call_id or None, outcome="failed", reason=str(error))
    return e.Verdict(point=point, call_id=ctx.call_id or None, replacement=None if current == text else current, **said)


async def _ask(code: RunCode, hook: Hook[..., Any], text: str, ctx: ToolContext) -> object:
    value: object = text
    if hook.point == "before_tool":
        assert ctx.tool_call
        value = call = ctx.tool_call.model_copy(update={"arguments": json.loads(text)})
        ctx = replace(ctx, tool_call=call)
    given = (value, code.context_for(hook.context, ctx)) if hook.context else (value,)
    return await call_function(f"the hook {hook.name}", partial(hook.function, *given), hook.timeout_s)


def _as_text(hook: Hook[..., Any], value: object, redact: Redactor, *, for_model: bool) -> str:
    what = f"the Replace of the hook {hook.name}"
    if hook.point == "after_tool" and (for_model or isinstance(value, str)):
        return as_text(value)
    try:
        if hook.point == "before_tool":
            if not isinstance(value, Mapping) or redact.finds(text := canonical(dict(value))):
                raise wrong_value(what, value, "a dict of arguments, with no secret among them")
        else:
            text = value if isinstance(value, str) else to_json(value).decode()
    except (PydanticSerializationError, ValueError) as error:
        raise wrong_value(what, value, "a value that JSON can hold") from error
    is_text = hook.point != "input" or isinstance(value, str)
    if not (is_text and text.strip() and len(text.encode(errors="replace")) <= MAX_REPLACEMENT_BYTES):
        raise wrong_value(what, value, "a text that is not empty, of up to 1 MB")
    return redact(text)


def _reason(hook: Hook[..., Any], reason: object, redact: Redactor) -> str:
    return excerpt(redact(str(reason)), MAX_REASON_CHARS) or f"the hook {hook.name} gave no reason"
