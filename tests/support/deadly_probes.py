"""A plugin that kills the worker that loads it: in a tool, or at a chosen commit. It is only for real processes."""

import os
import re
import signal

from jazz_workers import ToolContext, tool
from jazz_workers.store.runs.journal_store import JournalStore

from support.probes import folder, mark


@tool(risk="read-only")
def poison(ctx: ToolContext) -> None:
    mark("start", "poison", ctx)
    os.kill(os.getpid(), signal.SIGKILL)


@tool(risk="read-only")
def hold_the_gil() -> None:
    re.fullmatch(r"(a+)+b", "a" * 100)


def takes(name):
    """Return whether this worker is the first to find a file of this name."""
    try:
        (folder() / name).unlink()
    except FileNotFoundError:
        return False
    return True


def die_if_planned(when, position):
    """A file `crash-WHEN-POSITION` kills the first worker that gets there, and only that one."""
    if takes(f"crash-{when}-{position}"):
        os.kill(os.getpid(), signal.SIGKILL)


def count_commit(position):
    """Note the position that a commit follows. Returns its number among the commits of all runs and workers."""
    with (folder() / "commits").open("ab", buffering=0) as commits:
        commits.write(b"%9d\n" % position)
        return commits.tell() // 10


async def commit_or_die(self, fence, *args, commit=JournalStore.commit, **kwargs):
    """A commit is known by its number, and by the position that each of its entries follows."""
    staged = kwargs["staged"].entries if kwargs.get("staged") else []
    positions = range(fence.position, fence.position + len(staged) + bool(args[0]))
    names = [*positions, f"commit-{count_commit(fence.position)}"]
    for name in names:
        die_if_planned("before", name)
    receipt = await commit(self, fence, *args, **kwargs)
    for name in names:
        die_if_planned("after", name)
    if "ToolStarted" in repr(args) and takes("freeze-after-an-intent"):
        os.kill(os.getpid(), signal.SIGSTOP)
    return receipt


JournalStore.commit = commit_or_die
