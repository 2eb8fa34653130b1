from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import fold


def test_working_time_leaves_out_queues_parking_and_the_wait_for_a_takeover():
    created = e.Created(run_id="r", root_id="r", prompt="p", agent=e.Agent(name="a", instructions=""), workspace="/")
    claimed, lost = e.Claimed(worker="w"), e.WorkerLost(worker="w", cause="", principal="fleet")
    timeline = [
        (0, created),
        (100, claimed),
        (130, e.Parked(waiting_for="timer")),
        (500, claimed),
        (505, e.Recovered()),
    ]
    timeline += [(900, lost), (900, claimed), (907, e.Ended(status="failed"))]
    assert fold(e.Record(n, at, entry) for n, (at, entry) in enumerate(timeline, 1)).worked_ms == 30 + 5 + 7
