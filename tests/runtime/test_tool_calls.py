"""One iteration's calls: how many at once, for how long, and what the model is told."""

import pytest

from jazz_workers.testing import Reply, call, wait_until

from support.scripts import events_of, then_report, types, use
from support.tiers import abandon_calls_soon


@pytest.fixture
def results(fleet, model):
    def of(*calls, **options):
        model.script = [use(*calls), "done"]
        if not fleet.workers:
            fleet.start_workers()
        assert fleet.submit(**options).result(60).answer == "done"
        return model.requests[-1].results

    return of


def test_ten_calls_run_at_once_and_results_return_in_call_order(fleet, model):
    labels = [f"c{n:02}" for n in range(12)]
    model.script = [use(*(call("peek", label=label, hold=True) for label in labels)), "done"]
    fleet.start_workers()
    run = fleet.submit()
    wait_until(lambda: len(fleet.marks()) == 10, "ten calls")
    for label in reversed(labels[:10]):
        fleet.release(label)
        fleet.await_mark(label, "end")
    fleet.release(*labels)
    assert run.result(60).ok
    assert model.requests[-1].results == [f"did {label}" for label in labels]
    running, most = 0, 0
    for kind in types(run):
        running += {"tool_started": 1, "tool_finished": -1}.get(kind, 0)
        most = max(most, running)
    assert most == 10


def test_whatever_a_tool_raises_is_a_result(results):
    assert results(*(call("fail", how=how) for how in ("politely", "badly", "exit"))) == [
        "Error: no such order",
        "Error: KeyError: 'oops'",
        "Error: SystemExit: 3",
    ]


def test_malformed_calls_come_back_as_errors_and_are_not_run(fleet, results):
    twins = [call("peek", label=label) | {"id": "same"} for label in ("one", "two")]
    broken = [call("peek", raw) for raw in ('{"label": "unfinish', "null", "[1]", '{"label": NaN}')]
    others = [call("peek", ""), call("peek", label="x", colour="red"), call("peak"), call("no such/name")]
    said = results(*twins, *broken, *others)
    assert said[:2] == ["did one", "did two"] and sorted(fleet.labels()) == ["one", "two"]
    assert all("must be one JSON object" in text for text in said[2:6])
    assert "label: Field required" in said[6] and "colour: Extra inputs" in said[7]
    assert "did you mean 'peek'?" in said[8] and "no such/name" in said[9]


def test_a_call_cut_off_by_the_output_limit_is_never_run(fleet, model):
    model.script = [
        Reply(calls=[call("charge", label="whole"), call("charge", label="cu")], finish_reason="length"),
        "ok",
    ]
    fleet.start_workers()
    assert fleet.submit().result(60).ok
    assert fleet.labels() == ["whole"] and "output limit" in model.requests[-1].results[1]


@pytest.mark.parametrize(
    ("policy", "ran"), [("read-only", ["r"]), ("low-risk", ["l", "r"]), ("high-risk", ["h", "l", "r"]), (None, ["r"])]
)
def test_the_policy_decides_what_runs_and_the_rest_is_told_why(fleet, results, policy, ran):
    calls = [call("peek", label="r"), call("hasty_charge", label="l"), call("charge", label="h")]
    said = results(*calls, approval_policy=policy)
    assert sorted(fleet.labels()) == ran
    assert sum("Declined" in text and "approval policy" in text for text in said) == 3 - len(ran)


def test_an_agent_gets_only_the_tools_it_lists(fleet, model, results):
    fleet.add_agent("narrow", "Look.", tools=["Peek", "*_file", "mcp_desk_*"])
    [said] = results(call("charge", label="card"), agent="narrow")
    assert model.requests[0].tools == ["read_file", "write_file", "edit_file", "peek", "retrieve_tool_result"]
    assert "no tool named 'charge'" in said and not fleet.marks()


def test_an_async_tool_is_cancelled_at_its_timeout(fleet, results):
    assert results(call("dawdle")) == ["Error: the call timed out after 300ms."]
    assert fleet.labels("end") == ["dawdle"]


def test_a_sync_tool_past_its_timeout_is_unknown_until_it_returns(fleet, model, monkeypatch):
    abandon_calls_soon(monkeypatch)
    steps = [use(call("hasty_charge", label="card", hold=True)), use(call("peek", label="next", hold=True))]
    model.script = lambda r: steps[r.turn] if r.turn < 2 else r.messages[-1]["content"]
    fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("next")
    assert "timed out after 300ms, and was interrupted, outcome unknown" in model.requests[-1].results[0]
    fleet.release("card")
    wait_until(lambda: "tool_finished_late" in types(run), "the late result")
    fleet.release("next")
    assert run.result(60).answer.endswith("did finish:\ndid card")


def test_empty_output_and_odd_text_make_valid_requests(results):
    assert results(call("say", text=""), call("say", text="\x00\x1b[2J 🐦")) == ["(no output)", "\x00\x1b[2J 🐦"]


def test_edits_of_one_file_in_one_reply_all_land(fleet, results):
    edits = [call("edit_file", path="f", old_text=str(n), new_text="abcde"[n]) for n in range(5)]
    results(call("write_file", path="f", content="01234"), *edits)
    assert (fleet.workspace / "f").read_text() == "abcde"


def test_a_tool_that_a_later_worker_lacks_is_an_error_for_the_model(fleet, model):
    model.script = then_report(call("peek", label="slow", hold=True))
    [worker] = fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("slow")
    worker.kill()
    fleet.configure(plugins=[])
    fleet.start_workers()
    assert run.result(60).answer == "Error: the tool peek is no longer installed"
    assert len(events_of(run, "prepared")) == 1


@pytest.mark.slow
def test_tools_stuck_in_threads_do_not_starve_the_engine(results):
    assert set(results(*[call("hang_in_a_thread")] * 40)) == {"Error: the call timed out after 200ms."}
    assert results(call("peek", label="after")) == ["did after"]
