"""What the model was sent. A request is a function of the journal, so it is worked out again and never stored."""

from jazz_workers.client.run_control import check_readable
from jazz_workers.client.session import Session
from jazz_workers.core.api_models import SentRequest
from jazz_workers.core.billing.budget_pressure import with_nudge
from jazz_workers.core.context.render import View
from jazz_workers.core.context.tokens import Meter
from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import fold_agent
from jazz_workers.errors import InputError
from jazz_workers.images import with_images


async def sent_request(session: Session, run_id: str, iteration: int) -> SentRequest:
    """Return the request of an iteration's last attempt."""
    check_readable(await session.runs.header(run_id))
    records = await session.journals.read(run_id)
    attempts = {
        entry.iteration: (position, entry)
        for position, _, entry in records
        if isinstance(entry, e.ModelStarted) and not entry.for_summary
    }
    if not isinstance(iteration, int) or iteration not in attempts:
        known = f"its iterations are 1 to {max(attempts)}" if attempts else "it has not asked its model yet"
        raise InputError(f"run {run_id} has no iteration {iteration!r}: {known}")
    position, started = attempts[iteration]
    run = fold_agent(records[: position - 1])
    await session.journals.history.load_earlier_turns(run, whole=True)
    assert run.prepared
    meter = Meter.of(run.prepared.profile, run.context.bytes_per_token, None)
    request = View(run, run.prepared, meter, run.transcript.cut).request()
    messages = await with_images(request.messages, run.transcript.image_owners, session.journals.body)
    return SentRequest(
        iteration=iteration,
        model=run.prepared.profile.model,
        messages=with_nudge(messages, started.pressure),
        tools=request.tools,
        settings=request.settings,
        reply_schema=request.reply_schema,
    )
