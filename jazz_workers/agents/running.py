"""What `Agent.run` does: it submits a run through a client of its own, and waits."""

import asyncio
import contextlib
import logging
from typing import Any, NoReturn

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.portal import Portal
from jazz_workers.config import test_fleets
from jazz_workers.config.agent_objects import AgentObject
from jazz_workers.config.run_options import StartOptions
from jazz_workers.core.api_models import RunInfo
from jazz_workers.core.choices import OutputT
from jazz_workers.dispatch import share_current_app

log = logging.getLogger(__name__)

LOOK_EVERY_S = 1


async def run_to_end(agent: AgentObject[OutputT], prompt: str, options: StartOptions) -> RunInfo[OutputT]:
    share_current_app()
    env = test_fleets.environments[-1] if test_fleets.environments else None
    async with AsyncClient(env=env) as client:
        run: AsyncRun[OutputT] = await client.submit(prompt, agent=agent, **options)
        telling = asyncio.create_task(_tell_of_waits(run))
        noticing = asyncio.create_task(_tell_of_notices(run))
        try:
            result = await run.result()
            await asyncio.wait([noticing], timeout=LOOK_EVERY_S)
            return result
        except asyncio.CancelledError:
            log.warning(
                "no one waits for run %s now. It is not cancelled: `jazz-workers runs cancel` does that", run.id
            )
            raise
        finally:
            telling.cancel()
            noticing.cancel()
            await asyncio.gather(telling, noticing, return_exceptions=True)


def run_blocking(agent: AgentObject[OutputT], prompt: str, options: StartOptions) -> RunInfo[OutputT]:
    share_current_app()
    with contextlib.closing(Portal()) as portal:
        return portal.wait(run_to_end(agent, prompt, options))


async def _tell_of_notices(run: AsyncRun[Any]) -> None:
    """Log what a worker has found amiss as it set the run up, such as a tool that does not exist."""
    async with contextlib.aclosing(run.events()) as events:
        async for event in events:
            if event.type == "prepared":
                for notice in event.data["notices"]:
                    log.warning("%s", notice)
                return


async def _tell_of_waits(run: AsyncRun[Any]) -> NoReturn:
    """Say what the run waits for, since a script would otherwise seem to hang."""
    told: set[str] = set()
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        if (refusal := (await run.summary()).refusal) and refusal not in told:
            told.add(refusal)
            log.warning("run %s waits for another worker, since %s", run.id, refusal)
        for approval in [each for each in await run.approvals() if each.id not in told]:
            told.add(approval.id)
            if approval.is_question:
                log.warning("run %s has a question: see `jazz-workers runs show %s`", run.id, run.id)
            else:
                how = f"`jazz-workers approvals approve {approval.id}`, or set approval_policy"
                log.warning(
                    "run %s waits until someone approves %s (%s): %s", run.id, approval.tool, approval.risk, how
                )
