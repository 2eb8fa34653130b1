"""Which tools filled a run's context."""

from collections import Counter

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.api_models import ContextUse, ToolShare
from jazz_workers.core.context.offload import as_shown
from jazz_workers.core.context.tokens import byte_size
from jazz_workers.core.context.transcript import Cycle


def context_use(run: AgentState) -> ContextUse | None:
    """Estimate how many tokens each tool's results took, and how many of them are still in the context."""
    if not run.prepared:
        return None
    transcript = run.transcript
    per_token = run.context.bytes_per_token
    cycles = {index: item for index, item in enumerate(transcript.history) if isinstance(item, Cycle)}
    # The last request did not hold the answer to it.
    answered = [index for index, cycle in cycles.items() if cycle.calls or cycle is not run.live]
    visible = set(transcript.visible(transcript.cut))
    live = set(answered[-run.live_cycles :])
    calls = Counter[str]()
    returned = Counter[str]()
    left = Counter[str]()
    for index, cycle in cycles.items():
        for result, shed_bytes in ((state.result, state.shed_bytes) for state in cycle.calls if state.result):
            shown = as_shown(result, transcript.marks(result.call_id), live=index in live)
            calls[result.name] += 1
            returned[result.name] += byte_size(result.text) + shed_bytes
            left[result.name] += byte_size(shown) if index in visible else 0
    tools = [
        ToolShare(
            name=name,
            calls=calls[name],
            tokens=round(size / per_token),
            tokens_in_context=round(left[name] / per_token),
        )
        for name, size in returned.most_common()
    ]
    return ContextUse(
        tokens=run.context.last_tokens, window=run.window, compactions=run.context.compactions, tools=tools
    )
