import json

import pytest

from jazz_workers.core.agent.loop_detection import WARNING
from jazz_workers.core.journal import entries as e

from support.simulation import Simulation


def calling(sim, keys):
    for key in keys:
        sim.step(arguments=[json.dumps({"path": key})])
    sim.next()
    return sim.kinds().count("redirected")


@pytest.mark.parametrize(
    ("keys", "warnings"),
    [
        ("aaaaaaaaa", 0),
        ("aaaaaaaaaa", 1),
        ("abcabcabca", 1),
        ("abcdabcdab", 0),
        ("abcdefghij", 0),
        ("a" * 19, 1),
        ("a" * 20, 2),
    ],
)
def test_under_two_fifths_distinct_is_a_meltdown_and_the_count_starts_afresh(keys, warnings):
    sim = Simulation(window=10**6)
    assert calling(sim, keys) == warnings
    assert [message["content"] for message in sim.answer().messages].count(WARNING) == warnings


def test_key_order_makes_no_difference():
    sim = Simulation(window=10**6)
    keys = "abcde"
    sim.step(
        results=["ok"] * 10, arguments=[json.dumps(dict.fromkeys(keys[n % 5 :] + keys[: n % 5])) for n in range(10)]
    )
    assert calling(sim, "") == 1


def test_a_run_that_melts_down_again_and_again_ends_with_what_it_has_and_can_be_resumed():
    sim = Simulation(window=10**6)
    sim.step("The heron is not by the lake.", arguments=['{"path": "a"}'])
    calling(sim, "a" * 100)
    assert (sim.run.ended.error_code, sim.run.iterations) == ("meltdown", 30)
    assert sim.run.ended.answer == "The heron is not by the lake."
    sim.write(e.Resumed(principal="p"))
    assert sim.answer() and sim.run.ended.status == "succeeded"


def test_meltdowns_far_apart_do_not_add_up():
    sim = Simulation(window=10**6)
    assert calling(sim, [key for n in range(4) for key in [*"a" * 10, *range(n * 40, n * 40 + 40)]]) == 4
    assert not sim.run.ended


def test_calls_that_stay_broken_end_the_run():
    sim = Simulation()
    while sim.step(arguments=['{"path": "unfini']):
        pass
    assert (sim.run.ended.error_code, sim.run.iterations) == ("meltdown", 5)
