import re

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call

from support.scripts import events_of, use

LOG = "seq -f 'step %g of the build' 400"
LOG += " | sed 's/step 111 .*/Traceback/; s/step 222 .*/needed/; s/step 333 .*/maybe/'; exit 3"


def rule(block):
    return 0.9 if "needed" in block else 0.5 if "maybe" in block else 0.3


def test_trim_logs_in_shadow_and_then_keeps_the_ends_the_trouble_and_what_may_matter(fleet, model, jev):
    def script(request):
        if not request.results:
            return use(call("execute_command", command=LOG), call("execute_command", command="seq 149"))
        pointer = re.search(r'trimmed. To read it, .*"(\w+)"', request.results[0])
        return use(call("retrieve_tool_result", tool_call_id=pointer[1])) if pointer else "done"

    jev.script, model.script = rule, script
    fleet.start_workers()
    assert fleet.submit().result(60).ok
    whole = model.requests[1].results[0]
    assert len(whole.split("\n")) == 401 and "Traceback" not in str([*jev.requests[0]["state"].values()][3:])

    fleet.cli("judge", "shadow", "trim", "off")
    run = fleet.submit()
    assert run.result(60).ok
    trimmed, short = model.requests[3].results
    for kept in ("step 1 of", "step 110 of", "Traceback", "needed", "maybe", "step 400 of", "[exit status 3]"):
        assert kept in trimmed
    assert "step 50 of" not in trimmed and "[80 lines left out]" in trimmed and short.count("\n") == 149
    assert model.requests[4].results[-1].startswith(whole) and len(events_of(run, "judged")) == 1
    [status] = fleet.json("judge", "status")["uses"]
    assert status["tokensWouldSave"] > 1000 and (status["misses"], status["tokensSaved"]) == (1, 0)


def test_trim_brings_trouble_out_of_the_middle_of_an_output_too_long_to_be_shown(fleet, model, jev):
    jev.script, model.script = (
        rule,
        [use(call("execute_command", command="seq 30000 | sed 's/^15000$/FAILED/'")), "done"],
    )
    fleet.cli("judge", "shadow", "trim", "off")
    fleet.start_workers()
    assert fleet.submit().result(60).ok
    assert "FAILED" in (shown := model.requests[1].results[0]) and len(shown) < 2000


def reading(turns):
    """Results of about 7,000 tokens, and a short one, in each cycle."""
    return [
        *(
            use(
                call("say", text=f"{'needed' if n == 1 else 'chatter'} {n} ", times=2800),
                call("say", text="s", times=1500 + n),
            )
            for n in range(turns)
        ),
        "done",
    ]


def pointers(request):
    return [number for number, result in enumerate(request.results) if "moved out of your context" in result]


def test_prune_in_shadow_only_counts_what_it_would_save(fleet, model, jev):
    jev.script, model.script = rule, reading(9)
    fleet.add_agent("reader", "Read.", tools=["say"], offload="relevance")
    fleet.start_workers()
    assert fleet.submit(agent="reader").result(60).ok
    assert not any(map(pointers, model.requests))
    assert fleet.json("judge", "status")["uses"][0]["tokensWouldSave"] > 30_000


@pytest.mark.parametrize("crashes", [0, pytest.param(1, marks=pytest.mark.processes)])
def test_prune_offloads_by_relevance_and_asks_once_even_through_a_takeover(fleet, model, jev, crashes):
    jev.script, model.script = rule, reading(9)
    fleet.add_agent("reader", "Read.", tools=["say"], offload="relevance")
    fleet.start_workers("a", "b")
    fleet.cli("judge", "shadow", "prune", "off")
    if crashes:
        (fleet.root / "crash-after-45").touch()
    run = fleet.submit("again", agent="reader", conversation="c")
    assert run.result(60).recoveries == crashes
    judged = events_of(run, "judged")
    subjects = [ruling["subject"] for event in judged for ruling in event.data["rulings"]]
    assert len(subjects) == len(set(subjects)) > 3 and not pointers(model.requests[5])
    assert pointers(model.requests[-1]) == [2 * n for n in range(len(subjects)) if n != 1]
    assert "result of say" in model.requests[-1].results[0] and "retrieve_tool_result" in model.requests[-1].results[0]

    gone, model.script = pointers(model.requests[-1]), lambda _: "fine"
    assert fleet.submit("more", agent="reader", conversation="c").result(60).ok
    assert set(pointers(model.requests[-1])) >= set(gone)


@pytest.mark.parametrize("failure", [(500, {}), (200, {"answers": []}), "slow", "switched off"])
@pytest.mark.slow
def test_a_failure_leaves_the_content_as_it_is(fleet, model, jev, failure):
    jev.script, is_on = rule, failure != "switched off"
    if failure == "slow":
        jev.stall()
    else:
        jev.before = lambda _: failure
    fleet.configure(judge={"providers": [jev.settings], "timeout": "0.5s", "trim": is_on, "prune": is_on})
    for name in ("trim", "prune"):
        fleet.store[Key.acting].sadd(name)
    model.script = [use(call("execute_command", command=LOG)), *reading(8)]
    fleet.add_agent("reader", "Read.", tools=["say", "execute_command"], offload="relevance")
    fleet.start_workers()
    run = fleet.submit(agent="reader")
    assert run.result(60).ok
    assert model.requests[1].results[0].count("\n") == 400
    if is_on:
        assert not pointers(model.requests[-1]) and {
            e.data["use"] for e in events_of(run, "judged") if e.data["error"]
        } == {"trim", "prune"}
    else:
        assert (
            pointers(model.requests[-1])
            and "by age" in events_of(run, "prepared")[0].data["notices"][0]
            and not jev.requests
        )
