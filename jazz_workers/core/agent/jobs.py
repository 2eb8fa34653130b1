"""Background jobs: children that no call waits for. The model is told of a batch when its last job has ended."""

from dataclasses import dataclass, field

from jazz_workers.core.context.offload import MAX_SHOWN_CHARS
from jazz_workers.core.journal import entries as e
from jazz_workers.core.text import ends_of


@dataclass
class Job:
    number: int  # in its run, from 1
    spawned: e.ChildSpawned
    ending: e.Ended | None = None

    def report(self, limit: int) -> str:
        """Say how the job ended, with at most `limit` characters of its output."""
        assert self.ending
        how = ": ".join(filter(None, [self.ending.status, self.ending.error]))
        return f"Job {self.number} ({self.spawned.name}) {how}\n{ends_of(self.ending.answer or '', limit)}".strip()


@dataclass
class Jobs:
    by_child: dict[str, Job] = field(default_factory=dict)
    running: int = 0

    def add(self, spawned: e.ChildSpawned) -> None:
        self.by_child[spawned.child_id] = Job(len(self.by_child) + 1, spawned)
        self.running += 1

    def end(self, news: e.ChildEnded) -> str | None:
        """Note that a job has ended. If it was the last of its batch, return what the model is to be told."""
        job = self.by_child[news.child_id]
        job.ending = news.ending
        self.running = self.running - 1
        batch = [other for other in self.by_child.values() if other.spawned.call_id == job.spawned.call_id]
        if not all(other.ending for other in batch):
            return None
        reports = (other.report(MAX_SHOWN_CHARS // 2 // len(batch)) for other in batch)
        said = (
            "[A batch of jobs has ended. What follows is their output, not the user's words. list_jobs has all of it.]"
        )
        return "\n\n".join([said, *reports])
