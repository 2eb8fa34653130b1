import asyncio
from dataclasses import replace

import pytest

from jazz_workers.core.billing.money import Spend, Usage
from jazz_workers.core.journal import entries as e
from jazz_workers.store.runs.journal_store import Fence, Fenced, Staged

from support.asynchronous import sync

CANCEL = e.CancelRequested(principal="operator")
DONE = e.Ended(status="succeeded", answer="ok")


def dump(keys):
    return {key.name: keys.server.execute_command("DUMP", key.name, NEVER_DECODE=True) for key in keys.all_keys()}


def reply(cost):
    return e.ModelReplied(iteration=1, text="hi", spend=Spend(usage=Usage(prompt=3, completion=2), cost_nanousd=cost))


@pytest.mark.parametrize("wrong", [{"token": "another"}, {"token": None}, {"position": 0}, {"position": 2}])
@sync
async def test_a_commit_with_the_wrong_token_or_position_writes_nothing(store, wrong):
    fence = await store.owned()
    before = dump(store.keys)
    with pytest.raises(Fenced):
        await store.journals.commit(replace(fence, **wrong), [reply(5), DONE], bodies={"call": "body"})
    assert dump(store.keys) == before


@sync
async def test_every_script_tolerates_a_resend(store):
    store.send_everything_twice()
    fence = await store.owned()
    assert await store.journals.post(fence.run_id, CANCEL) == "posted"
    assert await store.journals.inbox(fence.run_id) == [CANCEL]
    receipt = await store.journals.commit(fence, [CANCEL, reply(5), DONE], consumed=1, decision=True)
    records = await store.journals.read(fence.run_id)
    assert receipt.written and [r.entry.kind for r in records[1:]] == ["cancel_requested", "model_replied", "ended"]
    assert records[-1].at_ms == receipt.at_ms
    assert (await store.runs.header(fence.run_id)).number("cost_nanousd") == 5


@pytest.mark.parametrize("entry", [DONE, e.Parked(waiting_for="timer"), e.Released(reason="drain")])
@sync
async def test_a_decision_is_refused_while_the_inbox_has_news(store, entry):
    fence = await store.owned()
    await store.journals.post(fence.run_id, CANCEL)
    receipt = await store.journals.commit(fence, [entry], decision=True)
    assert not receipt.written and [e.decode(item) for item in receipt.unread] == [CANCEL]
    assert (await store.runs.header(fence.run_id)).fields["status"] == "running"
    assert (await store.journals.commit(fence, [reply(1)])).written, "a fact is always recorded"


@pytest.mark.parametrize("is_resent", [False, True])
@sync
async def test_staged_entries_are_written_once_when_the_decision_after_them_is_refused(store, is_resent):
    fence = await store.owned()
    await store.journals.post(fence.run_id, CANCEL)
    if is_resent:
        store.send_everything_twice()
    receipt = await store.journals.commit(fence, [DONE], staged=Staged(1234, [reply(5)]), decision=True)
    assert not receipt.written and receipt.fence.position == 2
    assert [(r.entry.kind, r.at_ms) for r in await store.journals.read(fence.run_id, 1)] == [("model_replied", 1234)]
    header = await store.runs.header(fence.run_id)
    assert (header.fields["status"], header.number("cost_nanousd")) == ("running", 5)


@sync
async def test_news_wakes_a_parked_run_in_the_same_write_and_an_ended_one_refuses_it(store):
    fence = await store.owned()
    await store.journals.commit(fence, [e.Parked(waiting_for="answer")], decision=True)
    assert await store.claim(fence.run_id, "a", "stale-hint") == "not_ready"
    store.hints.clear()
    await store.journals.post(fence.run_id, CANCEL)
    assert store.hints == [(fence.run_id, "default", True)]
    await store.journals.commit(Fence(fence.run_id, 2), [CANCEL, DONE], consumed=1)
    assert await store.journals.post(fence.run_id, CANCEL) == "ended"
    assert await store.journals.post("NOSUCHRUN", CANCEL) == "missing"


@sync
async def test_money_stays_exact_past_what_a_float_holds(store):
    fence = await store.owned()
    await store.journals.commit(fence, [reply(2**53 + 1)])
    await store.journals.commit(replace(fence, position=2), [reply(1)])
    assert (await store.runs.header(fence.run_id)).number("cost_nanousd") == 2**53 + 2


@sync
async def test_entries_come_back_as_they_were_written_across_pages(store):
    fence = await store.owned()
    odd = reply(1).model_copy(update={"text": '\x00"\\ \u2028🐦', "extras": {"blocks": [{"signature": None}, [], {}]}})
    await store.journals.commit(fence, [odd] * 1100)
    records = await store.journals.read(fence.run_id, after=1)
    assert [record.entry for record in records] == [odd] * 1100
    assert [record.position for record in await store.journals.read(fence.run_id, 498, 502)] == [499, 500, 501, 502]


@sync
async def test_a_key_belongs_to_its_principal(store):
    first = await store.submit("ticket", "telegram:1")
    assert await store.submit("ticket", "telegram:1") == first
    assert await store.submit("ticket", "telegram:2") != first
    assert len(store.hints) == 2


@sync
async def test_a_cancellation_is_never_lost_inside_a_command(store):
    async def forever():
        while True:
            await store.db.ask(lambda redis: redis.ping())

    for turns in range(1, 60):  # so that it lands at every await of a command
        task = asyncio.create_task(forever())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        assert (await asyncio.wait([task], timeout=10))[0] == {task}
