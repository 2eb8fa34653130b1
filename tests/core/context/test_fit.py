"""Offloading, compaction, eviction and clipping, on the pure core."""

import re

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from jazz_workers.core.agent.lineage import fork_of, journal_until, reaches_last_cut
from jazz_workers.core.agent.next_action import next_action
from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import fold
from jazz_workers.core.run.kernel import Moment

from support.simulation import Simulation, tokens_in

REMARK = "A long remark. " * 60


def texts(request, role):
    return [message["content"] for message in request.messages if message["role"] == role]


def text_of(request):
    return "\n".join(message["content"] or "" for message in request.messages)


SIZES = st.one_of(st.integers(0, 1200), st.integers(0, 1200), st.integers(0, 40_000))
TEXTS = st.builds(lambda piece, size: (piece * size)[:size], st.sampled_from(["word ", "鷺", "\n"]), SIZES)
STEPS = st.tuples(st.one_of(st.just(""), TEXTS), st.lists(TEXTS, min_size=1, max_size=5), st.integers(0, 11))
CONVERSATIONS = st.lists(st.tuples(st.integers(1500, 12_000), st.lists(STEPS, max_size=12)), min_size=1, max_size=3)
SUMMARIES = st.sampled_from(["Steps were taken.", "Much was done. " * 60, "", "Far too long. " * 3000])


@pytest.mark.parametrize("examples", [40, pytest.param(250, marks=pytest.mark.slow)])
def test_any_history_cut_anywhere_gives_a_valid_request_within_the_window(examples):
    settings(max_examples=examples)(given(CONVERSATIONS, st.data())(converse))()


def converse(conversation, data):
    earlier = []
    for number, (window, steps) in enumerate(conversation):
        live_cycles, summarizer = data.draw(st.integers(1, 4)), data.draw(st.sampled_from([None, 1000]))
        task = f"Task {number}."
        sim = Simulation(
            task,
            window=window,
            earlier=earlier,
            live_cycles=live_cycles,
            summarizer=summarizer,
            offloads_in_batches=data.draw(st.booleans()),
        )
        summary = data.draw(SUMMARIES)
        sim.summarize = lambda request, summary=summary: summary
        for text, results, upset in [*steps, ("done", [], 0)]:
            if not (asking := sim.next()):
                break
            assert tokens_in(asking.request) <= window and task in texts(asking.request, "user")
            afresh = next_action(sim.successor(), Moment(0))
            assert (afresh.request, afresh.quote, afresh.view.prefix_hash) == (
                asking.request,
                asking.quote,
                asking.view.prefix_hash,
            )
            sim.step(text, results)
            upsets = {
                9: e.Steered(text="And this.", principal="p"),
                10: e.SummaryAsked(),
                11: e.CancelRequested(principal="p"),
            }
            sim.write(*[upsets[upset]] if upset in upsets else ())
        sim.next()
        assert all(
            tokens_in(request) <= (summarizer or window) and not request.tools for request in sim.summary_requests
        )
        if sim.run.ended.status == "failed":
            said = sum(len(text.encode()) for text, _, _ in steps[: sim.run.iterations][-3:])
            assert sim.run.ended.error_code == "context_overflow" and said / 4 + 3 * 5 * 110 > window - 200
            assert summary != "Steps were taken." or sim.run.context.failed_compactions, (
                "only where no summary is to be had"
            )
        for kind in {"compacted", "trimmed", "clipped", "compaction_failed"} & {*sim.kinds()}:
            event(kind)
        earlier = [*earlier, sim]


@pytest.mark.parametrize("live_cycles", [1, 3])
def test_large_results_become_pointers_once_they_are_not_live_and_small_ones_stay(live_cycles):
    sim = Simulation(window=100_000, live_cycles=live_cycles)
    for _ in range(5):
        sim.step(results=["L" * 1000, "s" * 999])
    results = texts(sim.answer(), "tool")
    assert results[1::2] == ["s" * 999] * 5
    assert [text == "L" * 1000 for text in results[::2]] == [False] * (5 - live_cycles) + [True] * live_cycles
    assert (
        len(results[0]) < 300 and f'retrieve_tool_result with tool_call_id="{next(iter(sim.run.calls))}"' in results[0]
    )


def test_compaction_begins_at_four_fifths_and_keeps_the_task_the_steering_and_recent_cycles():
    sim = Simulation()
    sim.step(REMARK)
    sim.write(e.Steered(text="Only grey ones.", principal="p"))
    while "compacted" not in sim.kinds():
        before = sim.run.context.last_tokens
        request = sim.step(f"Step {sim.run.iterations}. {REMARK}")
    [started] = [r.entry for r in sim.records if r.entry.kind == "compaction_started"]
    assert before < 3200 <= started.tokens and tokens_in(request) < 1300
    task, steering, summary = texts(request, "user")
    assert (task, steering) == ("Find the heron.", "Only grey ones.") and summary.endswith("Steps were taken.")
    kept, summarised = (re.findall(r"Step (\d+)", text_of(r)) for r in (request, *sim.summary_requests))
    assert len(kept) > 1 and [*summarised, *kept] == [str(n) for n in range(1, len(summarised + kept) + 1)]


def test_a_smaller_summarizer_reads_it_all_in_pieces_and_a_successor_repeats_none():
    sim = Simulation(window=20_000, summarizer=1500)
    sim.summarize = lambda request: f"Summary {len(sim.summary_requests)}."
    while "compacted" not in sim.kinds():
        sim.step(f"Step {sim.run.iterations}. {REMARK}")
    pieces = [re.search("<record>\n(.*)\n</record>", text_of(r), re.DOTALL)[1] for r in sim.summary_requests]
    steps = re.findall(r"Step (\d+)", "".join(pieces))
    assert len(pieces) > 10 and steps == [str(n) for n in range(len(steps))]
    assert all(f"Summary {n}." in text_of(request) for n, request in enumerate(sim.summary_requests[1:], 1))
    third = [n for n, kind in enumerate(sim.kinds()) if kind == "summarized"][2]
    assert next_action(fold(sim.records[: third + 1]), Moment(0)).request == sim.summary_requests[3]


@pytest.mark.parametrize("summary", ["", "Longer than the history. " * 1000], ids=["fails", "does not shrink"])
def test_a_bad_summary_replaces_nothing_and_eviction_takes_over(summary):
    sim = Simulation(window=8000)
    sim.summarize = lambda request: summary
    for step in range(200):
        request = sim.step(f"Step {step}. {REMARK}")
        steps = [int(n) for n in re.findall(r"Step (\d+)", text_of(request))]
        assert steps == list(range(step - len(steps), step)) and len(steps) >= min(step, 3)
        assert texts(request, "user")[0] == "Find the heron." and "Longer than" not in text_of(request)
        assert ("were removed to fit" in text_of(request)) == (len(steps) < step) == ("trimmed" in sim.kinds())
    assert "compacted" not in sim.kinds() and 2 <= sim.kinds().count("compaction_started") <= 7
    assert all(r.entry.tokens_before >= 7600 for r in sim.records if r.entry.kind == "trimmed")


def test_one_result_larger_than_the_window_is_cut_and_costs_no_history():
    sim = Simulation()
    first = sim.step("First.")
    sim.step(results=["small", "x" * 200_000])
    request = sim.answer()
    _, small, cut = texts(request, "tool")
    shown = len(cut) - len(cut.lstrip("x"))
    assert small == "small" and shown > 4000 and f"offset={shown}" in cut and "First." in text_of(request)
    assert not sim.summary_requests and [len(r.tools) for r in (first, request)] == [1, 2], "now it needs to retrieve"


def test_a_task_that_cannot_fit_is_refused_and_does_not_poison_its_conversation():
    first = Simulation("Hello.")
    first.answer("Hi.")
    huge = Simulation("x" * 1_000_000, earlier=[first])
    assert huge.next() is None and huge.run.ended.error_code == "context_overflow"
    assert huge.run.transcript.cut is None and not huge.summary_requests
    after = Simulation("And now?", earlier=[first, huge])
    assert texts(after.answer(), "user")[-1] == "And now?" and len(after.summary_requests) <= 3
    assert "Hello." in text_of(after.summary_requests[0])
    unsummarised = Simulation("And now?", earlier=[first, huge])
    unsummarised.summarize = lambda request: ""
    assert texts(unsummarised.answer(), "assistant") == ["Hi."]


@pytest.mark.parametrize(
    "setting",
    [
        {"task": "word " * 10_500, "window": 16_384},
        {"task": "word " * 2600, "window": 200_000, "max_context_tokens": 4000},
        {"window": 16_384, "live_cycles": 2},
    ],
    ids=["a task that fills the window", "a task that fills the agent's limit", "two large live cycles"],
)
def test_with_little_room_the_model_still_sees_each_result_and_few_steps_pay_for_a_summary(setting):
    sim = Simulation(**setting)
    requests = [sim.step(results=["x" * 29_000]) for _ in range(40)]
    assert all("x" * 500 in texts(request, "tool")[-1] for request in requests[1:])
    assert sim.kinds().count("compacted") < 40 / 3 and "trimmed" not in sim.kinds()


def test_one_false_overflow_is_soon_forgotten():
    sim = Simulation(window=200_000)
    for _ in range(8):
        sim.step(REMARK)
    sim.write(sim.next().quote.start(None), e.ModelFailed(code="context_overflow", message="", retry_in_ms=0))
    assert max(tokens_in(sim.step(REMARK)) for _ in range(40)) > 8000 and sim.kinds().count("compacted") <= 3


def test_a_summarizer_that_fails_is_not_asked_at_every_turn():
    earlier = []
    for _ in range(45):
        earlier = [*earlier, sim := Simulation(earlier=earlier)]
        sim.summarize = lambda request: ""
        sim.answer(REMARK)
    assert 2 <= sum(len(sim.summary_requests) for sim in earlier) <= 5


def test_max_context_tokens_compacts_early_and_never_refuses():
    sim = Simulation("A long task. " * 400, window=100_000, max_context_tokens=1000)
    assert max(tokens_in(sim.step(REMARK)) for _ in range(20)) < 2700 and "compacted" in sim.kinds()


def test_a_conversation_goes_on_from_its_last_cut_and_needs_no_earlier_run():
    earlier = []
    for turn in range(40):
        sim = Simulation(f"Question {turn}.", earlier=earlier)
        request = sim.answer(f"Answer {turn}. {REMARK}")
        earlier = [*earlier, sim]
    users = texts(request, "user")
    assert users[0].endswith("Steps were taken.") and users[1].startswith("Question"), "a cut lies between turns"
    states = [fold(sim.records) for sim in earlier]
    needed = next(n for n in range(1, 41) if reaches_last_cut(states[-n:]))
    assert needed < 15
    assert (
        Simulation(earlier=earlier[-needed:]).next().request.messages
        == Simulation(earlier=earlier).next().request.messages
    )


def test_a_fork_at_any_iteration_sees_what_its_source_saw():
    first = Simulation("Hello.")
    first.answer(REMARK * 3)
    sim = Simulation(earlier=[first])
    requests = [sim.step(REMARK, ["x" * 20_000 if step == 7 else "ok"]) for step in range(30)]
    assert {"compacted", "clipped"} <= {*sim.kinds()}
    for at, request in enumerate(requests):
        then = fold(journal_until(sim.run, sim.records, at))
        then.transcript.continue_from(fold(first.records).transcript)
        fork = Simulation()
        fork.write(fork_of(then, {}))
        assert fork.next().request.messages == request.messages


def test_each_message_is_counted_once():
    counted = []
    sim = Simulation(window=10**6, count=lambda encoding, text: counted.append(text) or len(text) // 4)
    for step in range(200):
        sim.step(f"Step {step}.", [f"Result {step}. " * 200])
    assert sum(map(len, counted)) < 1.2 * sum(map(len, sim.outputs.values()))
