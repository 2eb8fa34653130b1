"""The race against the peers: its heats, its table and its targets."""

import asyncio
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator

from benchmarks import ours, servers
from benchmarks.tables import Row, target
from benchmarks.work import Figures, Heat

OURS, NO_OFFLOADING = "Jazz Workers", "Jazz Workers, offloading off"
PEERS = ("Restate", "DBOS", "LangGraph")
HEATS = {
    "aiohttp": Heat("aiohttp"),
    "aiohttp, streamed": Heat("aiohttp", stream=True),
    "OpenAI": Heat("openai"),
    "OpenAI, streamed": Heat("openai", stream=True),
    "Anthropic": Heat("anthropic"),
    "Anthropic, streamed": Heat("anthropic", stream=True),
    "Gemini": Heat("gemini"),
}
HEAD = ["client", "", "ms an iteration (runs of 20 / 200)", "200 at once, or 1,000 streaming", "stored (200)"]

#: By heat, and then by contestant.
Results = dict[str, dict[str, Figures]]


def contestants_in(heat: Heat) -> list[str]:
    if heat.client == "gemini":  # It stands for all the providers that get LiteLLM's whole call.
        return [OURS]
    return [OURS, NO_OFFLOADING, *PEERS] if heat == Heat("aiohttp") else [OURS, *PEERS]


def run(model_url: str, rounds: int) -> Results:
    """Contestants take turns, so that a slow minute of the machine falls on no one alone. The crowds run once."""

    def measure(contestant: str, heat: Heat) -> Figures:
        if contestant not in PEERS:
            return asyncio.run(ours.race(heat, model_url, **({} if contestant == OURS else {"live_cycles": 1000})))
        arguments = [contestant.lower(), json.dumps(heat), model_url, postgres_url]
        return dict(json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.peers", *arguments])))

    measured: dict[str, dict[str, list[Figures]]] = {name: defaultdict(list) for name in HEATS}
    with servers.postgres() as postgres_url:
        for number in range(rounds):
            for name, heat in HEATS.items():
                for contestant in contestants_in(heat):
                    measured[name][contestant].append(measure(contestant, heat._replace(has_crowd=number == 0)))
                    print(name, contestant, measured[name][contestant][-1], file=sys.stderr)
    return {name: {who: _medians(each) for who, each in heat.items()} for name, heat in measured.items()}


def table(results: Results) -> Iterator[Row]:
    for heat, contestants in results.items():
        for name, got in contestants.items():
            crowd_s = got.get("crowd_s") or got.get("streams_s")
            stored = f"{got['stored_kb']:,.0f} KB" if "stored_kb" in got else ""
            yield (
                heat,
                name,
                "{short_ms:.1f} / {long_ms:.1f}".format(**got),
                f"{crowd_s:.1f} s" if crowd_s else "",
                stored,
            )


def targets(results: Results) -> Iterator[Row]:
    def against_best(what: str, heat: str, figure: str, share: float) -> Row:
        best = min(results[heat][peer][figure] for peer in PEERS if figure in results[heat][peer])
        got = results[heat][OURS][figure] / best
        return target(
            what, "the best peer's" if share == 1 else f"{share} of the best peer's", f"{got:.2f}", got <= share
        )

    yield against_best("An iteration in a run of 20, direct", "aiohttp", "short_ms", 0.8)
    yield against_best("An iteration in a run of 200, direct", "aiohttp", "long_ms", 0.6)
    yield against_best("200 runs at once", "aiohttp", "crowd_s", 1)
    yield against_best("1,000 runs streaming", "aiohttp, streamed", "streams_s", 1)
    for heat in ("OpenAI", "OpenAI, streamed", "Anthropic", "Anthropic, streamed"):
        yield against_best(f"{heat}: an iteration in a run of 20", heat, "short_ms", 1)
        yield against_best(f"{heat}: an iteration in a run of 200", heat, "long_ms", 1)
    ours_ms, theirs_ms = (results["aiohttp"][name]["step_ms"] for name in (OURS, "Restate"))
    yield target("A step of a flow", "Restate's", f"{ours_ms:.1f} ms against {theirs_ms:.1f} ms", ours_ms <= theirs_ms)
    yield against_best("Stored for the run of 200", "aiohttp", "stored_kb", 1)


def _medians(rounds: list[Figures]) -> Figures:
    return {figure: statistics.median(each[figure] for each in rounds if figure in each) for figure in rounds[0]}
