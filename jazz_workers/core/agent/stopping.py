"""When an agent's run stops: at an answer that has passed its checks, or when no model or no money is left."""

from jazz_workers.core.agent import answers
from jazz_workers.core.agent.actions import Action, ReviewAnswer
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import Write
from jazz_workers.core.run.endings import cancellation, crash_loop_or_timeout, failure, stop


def reason_to_end(run: AgentState, now_ms: int) -> e.Ended | None:
    if run.stopping:
        return run.stopping
    if (answer := answer_of(run)) is not None and not run.jobs.running:
        return e.Ended(status="succeeded", answer=answer, is_json=run.created.agent.output_schema is not None)
    if run.cancel:
        return cancellation(run)
    if refusal := run.hooks.refusal:
        return failure(run, "hook_failed" if refusal.outcome == "failed" else "rejected", refusal.reason)
    if (last := run.attempts.given_up) and not run.context.compaction and not spare_model(run):
        return failure(run, last.code, "; then ".join(f.message for f in (*run.attempts.failed_models.values(), last)))
    return crash_loop_or_timeout(run, now_ms)


def stop_for_money(run: AgentState, childs_ending: e.Ended) -> Action:
    """End a run because a budget that it shares has stopped a child. Its calls stay open, so that it can resume."""
    ending = failure(run, "budget_exceeded", childs_ending.error or "", budget_of=childs_ending.budget_of)
    ending = ending.model_copy(update={"worked_ms": run.worked_ms, "unknown_keys": run.unknown_keys})
    return stop(run, ending) if run.jobs.running else Write((ending,))


def answer_of(run: AgentState) -> str | None:
    """Return the model's answer, if it has given one that has passed every check."""
    reply = _final_reply(run)
    if not reply or answers.flaw_in(reply, run.tool_names):
        return None
    verdict = run.hooks.on_answer
    if not _reviews_answers(run) or (verdict and verdict.outcome == "passed"):
        return (verdict and verdict.replacement) or run.corrections.whole_text(reply)
    return None


def only_waits_for_jobs(run: AgentState) -> bool:
    """Return whether a typed run has replied while its jobs are running. Its answer is due only after them."""
    return bool(run.jobs.running and run.created.agent.output_schema is not None and _final_reply(run))


def check_the_answer(run: AgentState) -> Action | None:
    """Have the last reply reviewed if it was meant as the answer, and if it is none, tell the model so."""
    reply = _final_reply(run)
    if not reply or run.corrections.last_iteration == reply.iteration:
        return None
    if flaw := answers.flaw_in(reply, run.tool_names):
        return _correct(run, reply, flaw, "")
    if verdict := run.hooks.on_answer:
        return _correct(run, reply, "invalid_output" if verdict.outcome == "invalid" else "rejected", verdict.reason)
    return ReviewAnswer(run.corrections.whole_text(reply))


def _reviews_answers(run: AgentState) -> bool:
    return run.hooks.has("output") or run.created.agent.output_schema is not None


def _correct(run: AgentState, reply: e.ModelReplied, flaw: e.AnswerFlaw, reason: str) -> Action:
    """Ask for a better answer. After too many corrections in a row, fail."""
    if run.corrections.before(reply) < answers.MAX_CORRECTIONS and run.iterations < run.limits.max_iterations:
        return Write((e.Redirected(text=f"{answers.MESSAGES[flaw]} {reason}".strip(), flaw=flaw),))
    match flaw:
        case "cut_off":
            cure = "ask for less, or raise the model's max_output_tokens; resuming the run lets it go on"
            ending = failure(run, "output_limit", f"the answer was cut off by the output limit: {cure}")
        case "call_as_text":
            cure = "check that its server parses this model's tool calls"
            ending = failure(run, "meltdown", f"the model keeps writing its tool calls as text: {cure}")
        case "invalid_output":
            ending = failure(run, flaw, f"no answer of the model fitted the output type; the last one: {reason}")
        case "rejected":
            ending = failure(run, flaw, f"no answer of the model was accepted; the last one: {reason}")
    return stop(run, ending)


def _final_reply(run: AgentState) -> e.ModelReplied | None:
    """Return the last reply, if it makes no call and nothing has come since that the model must reply to."""
    is_last = run.live and not run.live.calls and run.transcript.history[-1] is run.live and not _owes_a_reply(run)
    return run.live.reply if run.live and is_last else None


def _owes_a_reply(run: AgentState) -> bool:
    """Return whether news came while the model was answering. A user's message counts even past the last iteration."""
    news = (note for note in run.transcript.unsent if not note.is_relayed)
    return any(note.from_user or run.iterations < run.limits.max_iterations for note in news)


def spare_model(run: AgentState) -> str | None:
    """Return the next fallback model that has not been tried for this reply."""
    tried = {*run.attempts.failed_models, run.prepared and run.prepared.profile.name}
    return next((name for name in run.prepared.models if name not in tried), None) if run.prepared else None


def spare_summarizer(run: AgentState) -> str | None:
    """Return the next model that has not been tried for the summary in hand."""
    if not (prepared := run.prepared):
        return None
    names = (prepared.summarizers or ()) if run.created.agent.summarizer_model else prepared.models
    tried = {*run.context.failed_summarizers, (prepared.summarizer or prepared.profile).name}
    return next((name for name in names if name not in tried), None)
