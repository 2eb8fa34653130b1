"""The two ends of a run: reviewing a user's message before the model sees it, and an answer before the user does."""

from functools import partial

from pydantic_core import from_json, to_json

from jazz_workers.config.json_schemas import Schema, problems_with
from jazz_workers.config.value_types import Misfit
from jazz_workers.core.agent.actions import ReviewAnswer, ReviewMessage
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.agent.typed_output import without_fence
from jazz_workers.core.journal import entries as e
from jazz_workers.errors import ToolError
from jazz_workers.runtime.hooks import ask_hooks
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan
from jazz_workers.threads import in_own_thread
from jazz_workers.tools.builtin.bounded.pool import QUICK_CPU_S, run_bounded
from jazz_workers.tools.framework.user_functions import FunctionFailed, call_function


async def review(services: Services, run: AgentState, action: ReviewMessage | ReviewAnswer) -> Plan:
    code = RunCode(services, run)
    ask = partial(ask_hooks, code, ctx=code.plain_context(), redact=services.settings.redact)
    if isinstance(action, ReviewMessage):
        return Plan((await ask("input", action.text, with_inherited=not action.is_task),))
    schema = run.created.agent.output_schema
    if schema is None:
        return Plan((await ask("output", action.text),))
    verdict = await _check_type(code, action.text, schema)
    if verdict.replacement:
        by_hooks = await ask("output", verdict.replacement)
        verdict = await _with_type_checked(code, by_hooks, verdict.replacement, schema)
    return Plan((verdict.model_copy(update={"reason": services.settings.redact(verdict.reason)}),))


async def _with_type_checked(code: RunCode, by_hooks: e.Verdict, answer: str, schema: Schema) -> e.Verdict:
    """Return the hooks' verdict on a typed answer. What they put in its place must have the type too."""
    if by_hooks.outcome != "passed":
        return by_hooks
    if by_hooks.replacement is None:
        return by_hooks.model_copy(update={"replacement": answer})
    checked = await _check_type(code, by_hooks.replacement, schema)
    if checked.outcome == "passed":
        return by_hooks.model_copy(update={"replacement": checked.replacement})
    reason = f"the hook {by_hooks.hook} gave an answer that does not fit the output type: {checked.reason}"
    return e.Verdict(point="output", outcome="failed", hook=by_hooks.hook, reason=reason)


async def _check_type(code: RunCode, answer: str, schema: Schema) -> e.Verdict:
    """If the answer has its type, the verdict's replacement is the same value as plain JSON."""
    text = without_fence(answer)
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        return e.Verdict(point="output", outcome="invalid", reason=f"it is not JSON ({error})")
    try:
        if output_type := code.output_type:
            what = f"a validator of {output_type.name}"
            plain = await call_function(what, partial(output_type.normalized, text), expected=(Misfit,))
            return e.Verdict(point="output", replacement=plain)
        # A caller chooses the schema, and one pattern in it could hold a worker for ever.
        bounded = partial(run_bounded, cpu_s=QUICK_CPU_S, what="checking it", cure="give a smaller answer")
        if problems := await in_own_thread(
            partial(bounded, partial(problems_with, value, schema), code.plain_context())
        ):
            raise Misfit(problems)
    except (Misfit, ToolError) as error:
        return e.Verdict(point="output", outcome="invalid", reason=str(error))
    except (FunctionFailed, RecursionError) as error:
        return e.Verdict(point="output", outcome="failed", reason=str(error))
    return e.Verdict(point="output", replacement=to_json(value).decode())
