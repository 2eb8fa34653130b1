import json

from hypothesis import given
from hypothesis import strategies as st

from jazz_workers.models.request_writer import ProviderRequest, RequestWriter

MESSAGES = st.lists(
    st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant", "tool"]), "content": st.sampled_from('a"é')}),
    min_size=1,
)


def as_it_is(fields):
    return ProviderRequest("url", {}, fields)


@given(st.lists(st.tuples(MESSAGES, st.sampled_from([[], ["a tool"], ["another"]]))))
def test_a_request_is_written_whole_whatever_came_before_it(requests):
    writer = RequestWriter(as_it_is, list)
    for messages, tools in requests:
        fields = {"messages": messages, "tools": tools}
        assert json.loads(writer.write(fields).body) == fields


def test_each_turn_of_a_growing_history_is_translated_once():
    translated = []
    writer = RequestWriter(as_it_is, lambda turn: translated.extend(turn) or turn)
    turns = [{"role": role, "content": number} for number in range(5) for role in ("assistant", "tool")]
    for end in range(0, len(turns) + 1, 2):
        writer.write({"messages": [{"role": "user"}, *turns[:end]], "tools": ["a tool"]})
    assert translated == turns
