"""Showing what an undo would do, asking, and doing it."""

import difflib
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from jazz_workers.cli.ui import output
from jazz_workers.cli.ui.prompts import confirm, diff_style
from jazz_workers.core.labels import count
from jazz_workers.errors import InputError
from jazz_workers.undo.plan import Change, UndoPlan
from jazz_workers.undo.snapshots import shown

MAX_DIFF_BYTES = 200_000


async def show_and_undo(plan: UndoPlan, *, is_confirmed: bool, as_json: bool = False) -> list[str]:
    """Return the paths that were restored."""
    diff = [line for name, change in plan.changes.items() for line in _diff(shown(name), change)]
    if diff and not as_json:
        lines = (Text(output.inert(line), diff_style(line)) for line in diff)
        Console(soft_wrap=True).print(Text("\n").join(lines))
    told = len(plan.not_restored)
    _tell_of(plan.not_restored)
    if plan.changes and not (is_confirmed or output.can_ask()):
        raise InputError("nothing was changed; add --yes to carry this out")
    question = f"Undo the changes to {count(len(plan.changes), 'file')}?"
    restored = list(map(shown, plan.apply())) if plan.changes and (is_confirmed or await confirm(question)) else []
    _tell_of(plan.not_restored[told:])
    if as_json:
        output.print_json({"restored": restored, "notRestored": plan.not_restored, "diff": "\n".join(diff)})
    output.notice(f"restored {count(len(restored), 'file')}" if plan.changes else "there is nothing to undo")
    if plan.backup.exists():
        output.notice(f"the files as they were before this undo are kept in {plan.backup}")
    return restored


def _tell_of(not_restored: list[str]) -> None:
    for what in not_restored:
        output.notice(f"not restored: {what}")


def _diff(name: str, change: Change) -> Iterator[str]:
    old, new = change
    yield f"--- a/{name}" if old.exists else "--- /dev/null"
    yield f"+++ b/{name}" if new.exists else "+++ /dev/null"
    if old.exists and new.exists and old.mode != new.mode:
        yield f"@@ the mode {old.mode} becomes {new.mode} @@"
    if b"\0" in old.data + new.data or len(old.data + new.data) > MAX_DIFF_BYTES:
        yield f"@@ {len(old.data):,} bytes become {len(new.data):,} bytes @@"
    else:
        old_lines, new_lines = (version.data.decode(errors="replace").splitlines() for version in change)
        yield from list(difflib.unified_diff(old_lines, new_lines, lineterm=""))[2:]
