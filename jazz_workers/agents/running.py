"""What `Agent.run` does: it submits a run through a client of its own, and waits."""

import asyncio
import contextlib
import logging
from typing import Any, NoReturn

from jazz_workers.agents import hosts
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.portal import Portal
from jazz_workers.config.agent_objects import AgentObject
from jazz_workers.config.run_options import StartOptions
from jazz_workers.core.api_models import RunInfo
from jazz_workers.core.choices import OutputT
from jazz_workers.dispatch import share_current_app

log = logging.getLogger(__name__)

LOOK_FOR_APPROVALS_EVERY_S = 1


async def run_to_end(agent: AgentObject[OutputT], prompt: str, options: StartOptions) -> RunInfo[OutputT]:
    share_current_app()
    env = hosts.test_environments[-1] if hosts.test_environments else None
    async with AsyncClient(env=env) as client:
        run: AsyncRun[OutputT] = await client.submit(prompt, agent=agent, **options)
        telling = asyncio.create_task(_tell_of_approvals(run))
        try:
            return await run.result()
        except asyncio.CancelledError:
            log.warning(
                "no one waits for run %s now. It is not cancelled: `jazz-workers runs cancel` does that", run.id
            )
            raise
        finally:
            telling.cancel()
            await asyncio.gather(telling, return_exceptions=True)


def run_blocking(agent: AgentObject[OutputT], prompt: str, options: StartOptions) -> RunInfo[OutputT]:
    share_current_app()
    with contextlib.closing(Portal()) as portal:
        return portal.wait(run_to_end(agent, prompt, options))


async def _tell_of_approvals(run: AsyncRun[Any]) -> NoReturn:
    """Say what the run waits for, since a script would otherwise seem to hang."""
    told: set[str] = set()
    while True:
        await asyncio.sleep(LOOK_FOR_APPROVALS_EVERY_S)
        for approval in [each for each in await run.approvals() if each.id not in told]:
            told.add(approval.id)
            if approval.is_question:
                log.warning("run %s has a question: see `jazz-workers runs show %s`", run.id, run.id)
            else:
                how = f"`jazz-workers approvals approve {approval.id}`, or set approval_policy"
                log.warning(
                    "run %s waits until someone approves %s (%s): %s", run.id, approval.tool, approval.risk, how
                )
