"""A reply that was cut off, or is a call written as text, is no answer."""

import pytest

from jazz_workers.core.journal import entries as e

from support.simulation import Simulation


def ending_after(*replies):
    sim = Simulation()
    for text, cut_off in replies:
        sim.step(text, results=(), cut_off=cut_off)
    return sim, sim.next() or sim.run.ended


@pytest.mark.parametrize("rest", ["on wades.", "The heron wades."], ids=["continued", "begun again"])
def test_an_answer_that_is_cut_off_is_continued_and_joined(rest):
    _, ending = ending_after(("The ", True), ("her", True), (rest, False))
    assert (ending.status, ending.answer) == ("succeeded", "The heron wades.")


@pytest.mark.parametrize(
    ("line", "rest", "whole"), [("A refund of", "A refund of 5", "A refund of 5"), ("---", "---", "------")]
)
def test_a_line_that_is_begun_again_is_there_once(line, rest, whole):
    assert ending_after((f"Total:\n{line}", True), (rest, False))[1].answer == f"Total:\n{whole}"


def test_one_that_never_ends_fails_with_what_there_is_and_can_be_resumed():
    sim, ending = ending_after(*((letter, True) for letter in "abcde"))
    assert (ending.error_code, ending.answer) == ("output_limit", "abcde")
    sim.write(e.Resumed(principal="p"))
    sim.answer("f")
    assert (sim.run.ended.status, sim.run.ended.answer) == ("succeeded", "abcdef")


def test_what_was_cut_off_before_a_call_or_a_message_is_not_part_of_the_answer():
    sim, _ = ending_after(("Let me", True))
    sim.step("look.")
    sim.step("Well,", results=(), cut_off=True)
    sim.next()
    sim.write(e.Steered(text="Be brief.", principal="p"))
    sim.answer("A heron.")
    assert sim.run.ended.answer == "A heron."


@pytest.mark.parametrize(
    "text",
    [
        'I will look.\n<tool_call>\n{"name": "peek", "arguments": {}}\n</tool_call>',
        "<function=peek><parameter=label>x</parameter></function>",
        '<function_calls><invoke name="peek">',
        '[TOOL_CALLS]peek{"label": "x"}',
        "<|tool_call_begin|>functions.peek:0",
        '{"name": "peek", "parameters": {}}',
        '```json\n{\n  "name": "peek",\n  "arguments": {}\n}\n```',
    ],
)
def test_the_model_is_told_of_a_call_that_it_wrote_as_text(text):
    _, asking = ending_after((text, False))
    assert "nothing was run" in asking.request.messages[-1]["content"]
    _, ending = ending_after(*[(text, False)] * 5)
    assert ending.error_code == "meltdown" and "as text" in ending.error


@pytest.mark.parametrize(
    "text",
    [
        'Qwen writes:\n```\n<tool_call>{"name": "peek"}</tool_call>\n```',
        "The tag `<tool_call>` comes before peek.",
        '<tool_call>{"name": "get_weather"}</tool_call>',
        '{"name": "heron", "arguments": []}',
    ],
)
def test_an_answer_about_tool_calls_is_an_answer(text):
    assert ending_after((text, False))[1].answer == text
