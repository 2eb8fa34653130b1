"""Prints the figures of `docs/performance.md`, as Markdown. It takes about an hour, on an idle machine."""

import argparse
import asyncio
from collections.abc import Iterator

from benchmarks import agent_test, crowds, flows, ours, race, release, servers, storage, work
from benchmarks.tables import Row, print_table, target


def takeover(url: str) -> Iterator[Row]:
    median, worst = asyncio.run(ours.takeover(url, held=1)).values()
    yield target(
        "Takeover after `kill -9`, holding one run", "1 s", f"median {median:.2f} s, worst {worst:.2f} s", worst < 1
    )
    median, worst = asyncio.run(ours.takeover(url, held=work.CROWD)).values()
    what = "Takeover after `kill -9`, holding 200 runs"
    yield target(what, "median 1.2 s, worst 3 s", f"{median:.2f} s, {worst:.2f} s", median < 1.2 and worst < 3)


def latency(url: str) -> Iterator[Row]:
    for name, ms in asyncio.run(ours.latency(url)).items():
        yield target(
            f"From `{name.removesuffix('_ms')}` to the next step's start", "median 20 ms", f"{ms:.0f} ms", ms < 20
        )


def parked(url: str) -> Iterator[Row]:
    got = asyncio.run(ours.parked(url))
    yield target("10,000 parked runs: slots taken", "0", f"{got['slots']}", not got["slots"])
    cpu = f"worker {got['worker_cpu']:.1f}%, Redis {got['redis_cpu']:.1f}%"
    yield target("Their idle CPU", "2% of a core", cpu, got["worker_cpu"] + got["redis_cpu"] < 2)
    times = "{command_s:.2f} s against {command_100_s:.2f} s; `Client.runs` {list_ms:.1f} against {list_100_ms:.1f} ms"
    yield target(
        "`runs list` with them",
        "as with 100 (within 20%)",
        times.format(**got),
        got["command_s"] < 1.2 * got["command_100_s"],
    )
    yield target("Their memory", "", "{each_kb:.1f} KB each in Redis; the worker has {worker_mb:.0f} MB".format(**got))


def crowd(url: str) -> Iterator[Row]:
    cpu = asyncio.run(crowds.idle_workers(url))["redis_cpu"]
    yield target("Redis's CPU with 300 idle workers", "10% of a core", f"{cpu:.1f}%", cpu < 10)
    fired, last_s = asyncio.run(crowds.due_together(url)).values()
    said = f"{1000 - fired:.0f} skipped; the last fired after {last_s:.1f} s"
    yield target("1,000 schedules due together, 20 ms from Redis", "0 skipped", said, fired == 1000)


def reads(url: str) -> Iterator[Row]:
    yield target(
        "Redis's memory for a finished run of two words",
        "",
        "{each_kb:.1f} KB".format(**asyncio.run(storage.small_runs())),
    )
    got = asyncio.run(storage.late_turn())
    said = "{read_kb:.0f} KB, for a request of {request_kb:.0f} KB".format(**got)
    yield target("Read for a message at turn 356", "about the request", said, got["read_kb"] < 2 * got["request_kb"])
    times = asyncio.run(storage.children())["times"]
    yield target("Read for ten times the children", "12 times", f"{times:.1f} times", times <= 12)
    got = asyncio.run(storage.long_run())
    said = "{get_kb:,.0f} KB, for an answer of {answer_kb:,.0f} KB".format(**got)
    yield target(
        "Read for a `GET` of a run of 10,000 iterations", "about the answer", said, got["get_kb"] < 2 * got["answer_kb"]
    )
    yield target("Read to resume it", "", "{resume_kb:,.0f} KB, of {journal_mb:.0f} MB of events".format(**got))
    yield target("The server's memory for 40 stalled readers of it", "", "{readers_mb:.0f} MB".format(**got))
    said = "{worst_ms:.0f} ms at worst, against {before_ms:.0f} ms before".format(
        **asyncio.run(storage.expired_together(url))
    )
    yield target("A list while 50,000 runs expire together", "", said)


def archive(url: str) -> Iterator[Row]:
    got = asyncio.run(storage.archived(url))
    yield target(
        "Redis's memory after 10,000 and 100,000 archived runs", "", "{first_mb:.1f} and {last_mb:.1f} MB".format(**got)
    )
    said = "Postgres {postgres_ms:.0f} ms, SQLite {sqlite_ms:.0f} ms".format(**got)
    yield target("A search among them", "200 ms", said, max(got["postgres_ms"], got["sqlite_ms"]) < 200)


def growth(url: str) -> Iterator[Row]:
    got = asyncio.run(ours.growth(url))
    for load in ("iterations", "runs", "followers"):
        times = [got[f"{load}_{name}"] for name in ("time", "redis", "worker")]
        said = "time {:.1f}, Redis {:.1f}, worker's memory {:.1f}".format(*times)
        yield target(f"Ten times the {load}", "12 times", said, max(times) <= 12)


def cold(url: str) -> Iterator[Row]:
    got = asyncio.run(ours.cold(url))
    yield target("`run` on the embedded Redis, from cold", "2 s", f"{got['run_s']:.2f} s", got["run_s"] < 2)
    said = "{list_s:.2f} s against {help_s:.2f} s; importing its libraries takes {imports_s:.2f} s".format(**got)
    yield target("`runs list`, as a whole process", "twice `--help`", said, got["list_s"] <= 2 * got["help_s"])


def long_flows(url: str) -> Iterator[Row]:
    small, large = (flows.run_and_wake("of_items", count) for count in (flows.STEPS // 10, flows.STEPS))
    times = [large[name] / small[name] for name in ("took_s", "read_mb", "written_mb")]
    said = "time {:.1f}, read {:.1f}, written {:.1f}".format(*times)
    yield target("A map of 10,000 items against one of 1,000", "12 times", said, max(times) <= 12)
    calls = flows.run_and_wake("of_calls", flows.STEPS)
    for what, got in {"items": large, "calls": calls}.items():
        said = "{wake_s:.2f} s, having run for {took_s:.0f} s".format(**got)
        yield target(f"Waking a flow of 10,000 {what} on a new worker", "1 s", said, got["wake_s"] < 1)


def local_test(url: str) -> Iterator[Row]:
    first, median = agent_test.milliseconds()
    yield target(
        "A test of an agent with `jazz_local`",
        "200 ms",
        f"median {median:.0f} ms; the first {first:,.0f} ms",
        median < 200,
    )


def gate(url: str) -> Iterator[Row]:
    median, worst = ours.gate().values()
    yield target(
        "The shell gate, for usual commands", "1 ms", f"median {median:.2f} ms, worst {worst:.2f} ms", median < 1
    )


def profile(url: str) -> Iterator[Row]:
    rounds = [(asyncio.run(ours.profile(url)), release.profile()) for _ in range(3)]
    now, then = sorted(rounds, key=lambda pair: pair[0]["redis_ms"] / pair[1]["redis_ms"])[1]
    said = f"{now['redis_ms']:.2f} ms against {then['redis_ms']:.2f} ms"
    yield target("Redis's CPU for an iteration", "half of 0.1.0's", said, now["redis_ms"] <= then["redis_ms"] / 2)
    said = "{wall_ms:.1f} ms, {scripts:.1f} scripts; CPU: worker {worker_ms:.1f}, "
    said += "Redis {redis_ms:.1f}, client {client_ms:.1f}"
    yield target("Profile of an iteration in a run of 20", "", said.format(**now))
    said = "{redis_ms:.1f} ms".format(**asyncio.run(ours.followed_streams(url)))
    yield target("Redis's CPU for a second of a stream that someone follows", "", said)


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
        "--only",
        nargs="+",
        choices=["race", *parts],
        default=["race", *parts],
        help="race and archive need Postgres, and race npm",
    )
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, metavar="1-9", help="of the race")
    options = parser.parse_args()
    targets: list[Row] = []
    with servers.model_server() as url:
        if "race" in options.only:
            results = race.run(url, options.rounds)
            print_table(race.HEAD, race.table(results))
            targets += race.targets(results)
        targets += [line for name, part in parts.items() if name in options.only for line in part(url)]
    print_table(["", "target, at most", "measured", ""], targets)


if __name__ == "__main__":
    main()
