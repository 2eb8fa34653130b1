"""What a model call may cost at most. Whether that fits is for the store to say, since budgets are shared."""

from dataclasses import dataclass
from typing import NamedTuple

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.billing.budget_pressure import NUDGE_TOKENS
from jazz_workers.core.billing.money import Usage
from jazz_workers.core.context.render import View
from jazz_workers.core.journal.entries import ModelStarted, Pressure
from jazz_workers.core.model.profile import ModelProfile

MIN_USEFUL_OUTPUT_TOKENS = 16


class Appetite(NamedTuple):
    """How much of a budget a call reserves for its reply."""

    #: With room for this many tokens, it goes ahead rather than wait for the reservations of others to settle.
    ample_tokens: int
    share: float  # of what the budget has left; it takes more only to reach `ample_tokens`


FOR_A_KNOWN_MAXIMUM = Appetite(8192, 1)
#: Here only the window bounds a reply. To reserve that would keep other calls waiting, and be dear if the call is lost.
FOR_AN_UNKNOWN_MAXIMUM = Appetite(4096, 0.125)


@dataclass(frozen=True)
class Quote:
    """The upper estimate of one attempt."""

    profile: ModelProfile
    iteration: int
    size: int
    tokens: int  # the best guess at the input
    max_input_tokens: int
    output_limit: int | None  # what is asked for even where no budget applies
    for_summary: bool = False

    @property
    def input_nanousd(self) -> int:
        """The most that the input can cost: with none of it read from the cache, or with all of it written there."""
        most = self.max_input_tokens
        ways = (Usage(prompt=most), Usage(prompt=most, cache_written=most))
        return max(self.profile.spend(usage).cost_nanousd or 0 for usage in ways)

    @property
    def max_output_tokens(self) -> int:
        """The tokens that are reserved for the reply, when a budget applies and leaves room for them."""
        if self.output_limit:
            return self._within_window(self.output_limit)
        return self.profile.max_output_tokens or self.profile.context_window

    @property
    def appetite(self) -> Appetite:
        return FOR_A_KNOWN_MAXIMUM if self.output_limit or self.profile.max_output_tokens else FOR_AN_UNKNOWN_MAXIMUM

    def start(self, reserved_output_tokens: int | None, pressure: Pressure | None = None) -> ModelStarted:
        """Make the entry that starts this attempt. A budget that covers all the model can write adds no limit."""
        most = reserved_output_tokens or (self.max_output_tokens if self.output_limit else 0)
        limit = None
        if self.output_limit or 0 < most < self.max_output_tokens:
            limit = most = self._within_window(most)
        return ModelStarted(
            iteration=self.iteration,
            output_limit=limit,
            for_summary=self.for_summary,
            size=self.size,
            tokens=self.tokens,
            pressure=pressure,
            estimate=self.profile.spend(Usage(prompt=self.max_input_tokens, completion=most), estimated=True),
        )

    def _within_window(self, output_tokens: int) -> int:
        """Lower an output limit to fit the window. Some providers refuse a request whose limit would pass it."""
        window = self.profile.context_window
        return min(output_tokens, max(window - self.tokens * 11 // 10, window // 25, MIN_USEFUL_OUTPUT_TOKENS))


def quote(run: AgentState, profile: ModelProfile, view: View) -> Quote:
    """Estimate the next request from above.

    We start from what the provider last counted. New text is taken to be as dense in tokens as text can be, and text
    that has left to have been as sparse.
    """
    counted_size, counted_tokens = run.context.measured
    densest, sparsest = view.meter.bounds
    added = max(view.fresh_size, view.size - counted_size)
    removed = counted_size + added - view.size
    most = max(view.tokens, int(counted_tokens + added / densest - removed / sparsest)) + NUDGE_TOKENS
    return Quote(profile, run.iterations + 1, view.size, view.tokens, most, profile.output_limit)
