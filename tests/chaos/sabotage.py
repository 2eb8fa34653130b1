"""A plugin that switches off the safeguard which `CHAOS_WITHOUT` names, so that the checker can be seen to notice."""

import os

from jazz_workers.core.journal.entries import ToolStarted
from jazz_workers.core.run import last_word
from jazz_workers.runtime.claims import Claims
from jazz_workers.store.redis import script
from jazz_workers.store.runs.journal_store import JournalStore

from chaos.tools import look  # noqa: F401  A plugin must bring something.


def rewrite_lua(name, old, new):
    def read_rewritten(file, read=script.read_lua):
        return read(file).replace(old, new) if file == name else read(file)

    assert old in script.read_lua(name)
    script.read_lua = read_rewritten


async def commit_without_intent(self, fence, entries, commit=JournalStore.commit, **options):
    return await commit(self, fence, [entry for entry in entries if not isinstance(entry, ToolStarted)], **options)


match os.environ["CHAOS_WITHOUT"]:
    case "fence":
        fence = "if run.token ~= args.token or tonumber(run.position) ~= args.position then return reply('fenced') end"
        rewrite_lua("runs/commit.lua", fence, "args.position = tonumber(run.position)")
        Claims.lose = lambda self, lease: None
    case "intent":
        JournalStore.commit = commit_without_intent
    case "turns":
        rewrite_lua("workers/pick_run.lua", "if is_ours then", "if false then")
        rewrite_lua("admission/_line.lua", "join_rounds(line, holder, principal,", "join_rounds(line, holder, 'all',")
    case "last-word":
        last_word.is_overtaken = lambda run, call: False
