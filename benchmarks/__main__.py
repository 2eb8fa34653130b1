"""Prints the figures of `docs/performance.md`, as Markdown. It takes about a quarter of an hour, on an idle machine."""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from benchmarks import agent_test, crowds, flows, ours, servers, storage, work
from benchmarks.work import Figures

Row = Sequence[str]
OURS, OURS_LITELLM, BARE_LITELLM = "Jazz Workers, direct", "Jazz Workers, LiteLLM", "A bare LiteLLM loop"
DBOS, LANGGRAPH = "DBOS", "LangGraph"


def race(model_url: str, rounds: int) -> dict[str, Figures]:
    """Contestants take turns, so that a slow minute of the machine falls on no one alone. The crowd runs once."""

    def jazz(client: str, crowd: bool, **options: int) -> Figures:
        return asyncio.run(ours.race(model_url, client, crowd=crowd, **options))

    def peer(name: str, client: str, crowd: bool) -> Figures:
        command = [sys.executable, "-m", "benchmarks.peers", name, client, model_url, postgres_url, str(crowd)]
        return dict(json.loads(subprocess.check_output(command)))

    contestants: dict[str, Callable[[bool], Figures]] = {
        OURS: partial(jazz, "direct"),
        DBOS: partial(peer, "dbos", "openai"),
        LANGGRAPH: partial(peer, "langgraph", "openai"),
        f"{OURS}, offloading off": partial(jazz, "direct", offloading=False),
        f"{OURS}, two workers": partial(jazz, "direct", workers=2),
        f"{DBOS}, with aiohttp for the SDK": partial(peer, "dbos", "aiohttp"),
        OURS_LITELLM: partial(jazz, "litellm"),
        BARE_LITELLM: partial(peer, "bare", "litellm"),
        f"{OURS_LITELLM}, offloading off": partial(jazz, "litellm", offloading=False),
    }
    results: dict[str, list[Figures]] = {name: [] for name in contestants}
    with servers.postgres() as postgres_url:
        for number in range(rounds):
            for name, contestant in contestants.items():
                results[name].append(contestant(number == 0))
                print(name, results[name][-1], file=sys.stderr)
    return {
        name: {figure: statistics.median(r[figure] for r in each if figure in r) for figure in each[0]}
        for name, each in results.items()
    }


def against_peers(all_: dict[str, Figures]) -> Iterator[Row]:
    for figure, what in {"short_ms": "An iteration in a run of 20", "long_ms": "An iteration in a run of 200"}.items():
        share = all_[OURS][figure] / min(all_[DBOS][figure], all_[LANGGRAPH][figure])
        yield row(f"{what}, direct", "0.4 of the best peer's", f"{share:.2f}", share <= 0.4)
        above = all_[OURS_LITELLM][figure] - all_[BARE_LITELLM][figure]
        yield row("The same through LiteLLM", "3 ms above the bare loop", f"{above:+.1f} ms", above <= 3)
    share = all_[OURS]["crowd_s"] / min(all_[DBOS]["crowd_s"], all_[LANGGRAPH]["crowd_s"])
    yield row("200 runs at once on one worker", "0.4 of the best peer's", f"{share:.2f}", share <= 0.4)
    share = all_[OURS]["stored_kb"] / all_[DBOS]["stored_kb"]
    yield row("Stored for the run of 200", "what DBOS stores", f"{share:.2f} of it", share <= 1)


def takeover(url: str) -> Iterator[Row]:
    median, worst = asyncio.run(ours.takeover(url, held=1)).values()
    yield row(
        "Takeover after `kill -9`, holding one run", "1 s", f"median {median:.2f} s, worst {worst:.2f} s", worst < 1
    )
    median, worst = asyncio.run(ours.takeover(url, held=work.CROWD)).values()
    what = "Takeover after `kill -9`, holding 200 runs"
    yield row(what, "median 1.5 s, worst 3 s", f"{median:.2f} s, {worst:.2f} s", median < 1.5 and worst < 3)


def latency(url: str) -> Iterator[Row]:
    for name, ms in asyncio.run(ours.latency(url)).items():
        yield row(
            f"From `{name.removesuffix('_ms')}` to the next step's start", "median 20 ms", f"{ms:.0f} ms", ms < 20
        )


def parked(url: str) -> Iterator[Row]:
    got = asyncio.run(ours.parked(url))
    yield row("10,000 parked runs: slots taken", "0", f"{got['slots']}", not got["slots"])
    cpu = f"worker {got['worker_cpu']:.1f}%, Redis {got['redis_cpu']:.1f}%"
    yield row("Their idle CPU", "2% of a core", cpu, got["worker_cpu"] + got["redis_cpu"] < 2)
    times = "{command_s:.2f} s against {command_100_s:.2f} s; `Client.runs` {list_ms:.1f} against {list_100_ms:.1f} ms"
    yield row(
        "`runs list` with them",
        "as with 100 (within 20%)",
        times.format(**got),
        got["command_s"] < 1.2 * got["command_100_s"],
    )
    yield row("Their memory", "", "{each_kb:.1f} KB each in Redis; the worker has {worker_mb:.0f} MB".format(**got))


def crowd(url: str) -> Iterator[Row]:
    cpu = asyncio.run(crowds.idle_workers(url))["redis_cpu"]
    yield row("Redis's CPU with 300 idle workers", "10% of a core", f"{cpu:.1f}%", cpu < 10)
    fired, last_s = asyncio.run(crowds.due_together(url)).values()
    said = f"{1000 - fired:.0f} skipped; the last fired after {last_s:.1f} s"
    yield row("1,000 schedules due together, 20 ms from Redis", "0 skipped", said, fired == 1000)


def reads(url: str) -> Iterator[Row]:
    yield row(
        "Redis's memory for a finished run of two words",
        "",
        "{each_kb:.1f} KB".format(**asyncio.run(storage.small_runs())),
    )
    got = asyncio.run(storage.late_turn())
    said = "{read_kb:.0f} KB, for a request of {request_kb:.0f} KB".format(**got)
    yield row("Read for a message at turn 356", "about the request", said, got["read_kb"] < 2 * got["request_kb"])
    times = asyncio.run(storage.children())["times"]
    yield row("Read for ten times the children", "12 times", f"{times:.1f} times", times <= 12)
    got = asyncio.run(storage.long_run())
    said = "{get_kb:,.0f} KB, for an answer of {answer_kb:,.0f} KB".format(**got)
    yield row(
        "Read for a `GET` of a run of 10,000 iterations", "about the answer", said, got["get_kb"] < 2 * got["answer_kb"]
    )
    yield row("Read to resume it", "", "{resume_kb:,.0f} KB, of {journal_mb:.0f} MB of events".format(**got))
    yield row("The server's memory for 40 stalled readers of it", "", "{readers_mb:.0f} MB".format(**got))
    said = "{worst_ms:.0f} ms at worst, against {before_ms:.0f} ms before".format(
        **asyncio.run(storage.expired_together(url))
    )
    yield row("A list while 50,000 runs expire together", "", said)


def archive(url: str) -> Iterator[Row]:
    got = asyncio.run(storage.archived(url))
    yield row(
        "Redis's memory after 10,000 and 100,000 archived runs", "", "{first_mb:.1f} and {last_mb:.1f} MB".format(**got)
    )
    said = "Postgres {postgres_ms:.0f} ms, SQLite {sqlite_ms:.0f} ms".format(**got)
    yield row("A search among them", "200 ms", said, max(got["postgres_ms"], got["sqlite_ms"]) < 200)


def growth(url: str) -> Iterator[Row]:
    got = asyncio.run(ours.growth(url))
    for load in ("iterations", "runs", "followers"):
        times = [got[f"{load}_{name}"] for name in ("time", "redis", "worker")]
        said = "time {:.1f}, Redis {:.1f}, worker's memory {:.1f}".format(*times)
        yield row(f"Ten times the {load}", "12 times", said, max(times) <= 12)


def cold(url: str) -> Iterator[Row]:
    got = asyncio.run(ours.cold(url))
    yield row("`run` on the embedded Redis, from cold", "2 s", f"{got['run_s']:.2f} s", got["run_s"] < 2)
    yield row("`--help`", "", f"{got['help_s']:.2f} s")


def long_flows(url: str) -> Iterator[Row]:
    small, large = (flows.run_and_wake("of_items", count) for count in (flows.STEPS // 10, flows.STEPS))
    times = [large[name] / small[name] for name in ("took_s", "read_mb", "written_mb")]
    said = "time {:.1f}, read {:.1f}, written {:.1f}".format(*times)
    yield row("A map of 10,000 items against one of 1,000", "12 times", said, max(times) <= 12)
    calls = flows.run_and_wake("of_calls", flows.STEPS)
    for what, got in {"items": large, "calls": calls}.items():
        said = "{wake_s:.2f} s, having run for {took_s:.0f} s".format(**got)
        yield row(f"Waking a flow of 10,000 {what} on a new worker", "1 s", said, got["wake_s"] < 1)


def local_test(url: str) -> Iterator[Row]:
    first, median = agent_test.milliseconds()
    yield row(
        "A test of an agent with `jazz_local`",
        "200 ms",
        f"median {median:.0f} ms; the first {first:,.0f} ms",
        median < 200,
    )


def gate(url: str) -> Iterator[Row]:
    median, worst = ours.gate().values()
    yield row("The shell gate, for usual commands", "1 ms", f"median {median:.2f} ms, worst {worst:.2f} ms", median < 1)


def profile(url: str) -> Iterator[Row]:
    said = "{wall_ms:.1f} ms, {scripts:.1f} scripts; CPU: worker {worker_ms:.1f}, "
    said += "Redis {redis_ms:.1f}, client {client_ms:.1f}"
    yield row("Profile of an iteration in a run of 20", "", said.format(**asyncio.run(ours.profile(url))))


def row(what: str, target: str, measured: str, met: bool | None = None) -> Row:
    return what, target, measured, {True: "met", False: "**missed**", None: ""}[met]


def print_table(head: Row, rows: Iterable[Row]) -> None:
    print()
    for cells in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parts = {
        part.__name__: part
        for part in (
            takeover,
            latency,
            parked,
            crowd,
            reads,
            archive,
            growth,
            cold,
            long_flows,
            local_test,
            gate,
            profile,
        )
    }
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=["race", *parts], default=["race", *parts], help="race and archive need Postgres"
    )
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, metavar="1-9", help="of the race")
    options = parser.parse_args()
    targets: list[Row] = []
    with servers.model_server() as url:
        if "race" in options.only:
            figures = race(url, options.rounds)
            cells = "{short_ms:.1f} / {long_ms:.1f}|{stored_kb:,.0f} KB|{crowd_s:.1f} s"
            head = ["", "ms an iteration (runs of 20 / 200)", "stored (200)", "200 runs at once"]
            print_table(head, ([name, *cells.format(**got).split("|")] for name, got in sorted(figures.items())))
            targets += against_peers(figures)
        targets += [line for name, part in parts.items() if name in options.only for line in part(url)]
    print_table(["", "target, at most", "measured", ""], targets)


if __name__ == "__main__":
    main()
