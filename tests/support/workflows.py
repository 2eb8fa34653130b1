"""Workflow files and their schedules."""

from jazz_workers.store.redis.keys import Key

HOUR_MS = 3_600_000


def write_workflow(folder, name, text):
    (folder / "workflows" / name).mkdir(parents=True, exist_ok=True)
    (folder / "workflows" / name / "WORKFLOW.md").write_text(text)


def make_due(fleet, hours_ago=0, name="tick"):
    """Move the schedule's next time back, as if it had been due for that long. Returns that time."""
    due = round(fleet.store.server.time()[0] * 1000 - hours_ago * HOUR_MS)
    together = fleet.store.server.pipeline()
    together.hset(fleet.store[Key.schedule, name].name, "next_at", due)
    together.zadd(fleet.store[Key.due, "default"].name, {f"schedule:{name}": due})
    together.execute()
    return due
