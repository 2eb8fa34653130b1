"""The agent loop's own actions: preparing a run, asking its model, and reviewing what goes in and comes out."""

from functools import cached_property, partial
from typing import Any

from jazz_workers.core.agent.actions import AskModel, ChangeSummarizer, Prepare, ReviewAnswer, ReviewMessage
from jazz_workers.core.agent.next_action import next_action
from jazz_workers.core.agent.state import MODEL_STEP, AgentState
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import KernelAction, Write
from jazz_workers.core.run.kernel import Moment
from jazz_workers.models.tokenizers import count_tokens
from jazz_workers.runtime.model_admission import plan_attempt
from jazz_workers.runtime.model_step import ModelStep
from jazz_workers.runtime.program import Program
from jazz_workers.runtime.reviews import review
from jazz_workers.runtime.run_setup import change_summarizer, is_outdated, prepare


class AgentLoop(Program):
    @cached_property
    def _request_memo(self) -> dict[object, Any]:
        return {}

    async def act(self, moment: Moment) -> KernelAction | None:
        services = self._services
        journal = self._journal
        run = journal.state
        assert isinstance(run, AgentState)
        action = next_action(run, moment, count_tokens)
        if isinstance(action, Prepare | ChangeSummarizer):
            await journal.flush()
        match action:
            case Prepare(model):
                return Write(await prepare(services, run, model))
            case ChangeSummarizer(model):
                return Write((await change_summarizer(services, run, model),))
            case AskModel() if lost := self._lost_commands(run):
                return Write((e.CommandsLost(call_ids=lost),))
            case AskModel(quote) | AskForSummary(quote) if is_outdated(services, quote.profile):
                await journal.flush()
                return Write(await prepare(services, run, run.prepared.profile.name if run.prepared else None))
            case AskModel(quote) | AskForSummary(quote):
                first = await self._driver.record_plan(MODEL_STEP, await plan_attempt(services, journal, run, quote))
                if isinstance(first, e.ModelStarted):
                    self._driver.start(
                        ModelStep(services, run, action, first, self._request_memo).run, side_effect=False
                    )
            case ReviewMessage() | ReviewAnswer():
                if verdict := await self._driver.plan_in_background(partial(review, services, run, action)):
                    await journal.decide(verdict)
            case _:
                return action
        return None

    def close(self) -> None:
        if self._journal.state.ended:
            self._services.commands.end(self._journal.state.created.run_id)

    def _lost_commands(self, run: AgentState) -> tuple[str, ...]:
        """Return the commands that the model takes to be running, and that are not here. Kill those it has given up."""
        here = self._services.commands.of(run.created.run_id)
        for call_id in here.keys() - run.commands:
            here[call_id].kill()
        return tuple(call_id for call_id in run.commands if call_id not in here)
