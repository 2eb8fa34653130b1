"""Compares the journals with the tools' log, the model's bill and the chats.

Of the engine it uses only the names of the keys, and none of the logic.

Every tool result and model reply carries a stamp, which names the worker that got it and is never used twice.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from jazz_workers.store.redis.keys import Key

from chaos.plans import MODEL_LIMIT, PAY_LIMIT, THRIFTY_USD, deserves_approval

STAMP = re.compile(r"<(\S+) \w+>")
LASTING_KEYS = {Key.counters.value}  # the metrics' totals
FINISHES = ("model_replied", "tool_finished")
DAY_MS = 86_400_000

# In one atomic step: for each unfinished run its status, whether a worker holds it, and what will move it on.
# Its argument has the pattern of each key, by the name that the key has in `Key`.
_LOOK = """
local patterns = cjson.decode(ARGV[1])
local function key(name, ...) return string.format(patterns[name], ...) end
local function roots(status) return key('runs_by_status', status) end
local function status_of(id) return redis.call('HGET', key('run', id), 'status') end

local seen, ids = {}, redis.call('ZUNION', 3, roots('queued'), roots('running'), roots('waiting'))
local unfinished, held = { queued = true, running = true, waiting = true }, {}
for _, worker in ipairs(redis.call('ZRANGE', key('workers'), 0, -1)) do
  for _, id in ipairs(redis.call('HKEYS', key('held', worker))) do held[id] = true end
end
for _, id in ipairs(ids) do
  local awaits = false
  for _, child in ipairs(redis.call('LRANGE', key('children', id), 0, -1)) do
    if unfinished[status_of(child)] then ids[#ids + 1], awaits = child, true end
  end
  for _, approval in ipairs(redis.call('ZRANGE', key('pending', id), 0, -1)) do
    awaits = awaits or redis.call('ZSCORE', key('approvals'), approval)
  end
  local places, short_in = redis.call('HGETALL', key('places', id)), redis.call('HGET', key('run', id), 'short_in')
  for i = 1, #places, 2 do
    awaits = awaits or redis.call('ZSCORE', key('line', places[i + 1]), places[i])
  end
  awaits = awaits or (short_in and redis.call('ZSCORE', key('budget_line', short_in), id))
  local due = redis.call('ZSCORE', key('due', 'default'), id) or redis.call('ZSCORE', key('ready', 'default'), id)
  local unread = redis.call('EXISTS', key('inbox', id)) == 1
  local how = held[id] and 'held' or due and 'due' or awaits and not unread and 'awaits' or 'nothing'
  local tenant = redis.call('HGET', key('run', id), 'principal'):match('^(.*)~')
  if tenant then
    local cap = redis.call('HGET', key('tenant_budget', tenant), 'runs')
    local free = cap - redis.call('SCARD', key('tenant_active', tenant))
    local has_place = redis.call('SISMEMBER', key('tenant_active', tenant), id) == 1
    if redis.call('ZSCORE', key('tenant_line', tenant), id) then how = free == 0 and 'awaits' or 'nothing' end
    local works, is_stopping = status_of(id) ~= 'waiting', redis.call('HEXISTS', key('run', id), 'stopping') == 1
    local is_miscounted = (has_place and not works) or (works and not has_place and not is_stopping)
    if free < 0 or is_miscounted then how = 'nothing' end
  end
  seen[#seen + 1] = { id, status_of(id), how }
end
return seen
"""


def look_at_unfinished(store):
    patterns = {key.name: f"{store.namespace}:{key.value}" for key in Key}
    assert set(re.findall(r"key\('(\w+)'", _LOOK)) <= patterns.keys()  # Some of its branches are seldom taken.
    return [tuple(sighting) for sighting in store.server.eval(_LOOK, 0, json.dumps(patterns))]


def read_runs(store):
    """Find the runs by their own keys, so that one which is missing from the indexes is checked too."""
    suffixes = (key.name.removeprefix(store[Key.run, ""].name) for key in store.find(Key.run))
    ids = [suffix for suffix in suffixes if ":" not in suffix]
    return [Run(id_, store[Key.run, id_].hgetall(), store.journal(id_)) for id_ in ids]


def read_ledger(store):
    days = [key.hgetall() for key in store.find(Key.ledger)]
    return sum(int(amount) for day in days for name, amount in day.items() if name.startswith("cost_nanousd "))


class Run:
    def __init__(self, run_id, fields, rows):
        self.id, self.fields = run_id, fields
        self.journal = [json.loads(entry) | {"at": int(at)} for at, entry in rows]
        self.bytes = sum(len(entry) for _, entry in rows)
        self.name = self.journal[0]["prompt"].partition("\n")[0]
        self.parent_id = self.journal[0].get("parent_id")
        self.ending = self.journal[-1] if self.journal[-1]["kind"] == "ended" else None
        self.cost, self.own_cost = (int(fields.get(name, 0)) for name in ("cost_nanousd", "own_cost_nanousd"))
        calls = [call for reply in self.all("model_replied") for call in reply.get("calls", ())]
        self.labels = {call["id"]: json.loads(call["arguments"]).get("label") for call in calls}

    def all(self, *kinds):
        return [entry for entry in self.journal if entry["kind"] in kinds]


@dataclass
class Evidence:
    asked: dict
    decided: dict
    runs: list
    ledger_nanousd: int
    bill: list
    tool_log: list
    chats: list
    faults: Counter
    sightings: list
    scans: int
    exited: list
    keys_left: list

    @cached_property
    def roots(self):
        return [run for run in self.runs if not run.parent_id]

    @cached_property
    def recorded_stamps(self):
        """The stamps of the calls whose workers kept their runs to the end of the call."""
        texts = (entry.get("text", "") for run in self.runs for entry in run.all(*FINISHES))
        return {found[0] for text in texts if (found := STAMP.search(text))}

    def logged(self, phase):
        return [line for line in self.tool_log if line["phase"] == phase]

    def billed(self, names):
        """Return what the model billed for these roots and their descendants."""
        return sum(line["nanousd"] for line in self.bill if line["name"].partition(".")[0] in names)


def accepted_is_durable(seen):
    roots = defaultdict(list)
    for run in seen.roots:
        roots[run.name].append(run.id)
    for name, ask in seen.asked.items():
        if len(roots[name]) != 1 or roots[name][0] != ask.get("run", roots[name][0]):
            yield f"{name} became the runs {roots[name]}"
    heard = {entry["approval_id"]: entry["decision"] for run in seen.runs for entry in run.all("approval_decided")}
    yield from (f"the decision {id_} was lost" for id_, decision in seen.decided.items() if heard.get(id_) != decision)


def paid_work_is_not_redone(seen):
    begun = Counter()
    for run in seen.runs:
        done = set()
        for entry in run.all("model_started", "model_replied", "tool_started", "tool_finished"):
            step = entry.get("call_id") or entry["iteration"] - 1
            if step in done:
                yield f"{run.name} has {entry['kind']} of {step} after its result"
            if entry["kind"].endswith("started"):
                begun[run.labels.get(step) or (run.name, step)] += 1
            else:
                done.add(step)
    outside = Counter([(line["name"], line["turn"]) for line in seen.bill] + [x["label"] for x in seen.logged("start")])
    yield from (f"{step} ran {outside[step]} times, with {begun[step]} on record" for step in outside - begun)


def no_side_effect_starts_twice(seen):
    starts = Counter(line["label"] for line in seen.logged("start") if line["tool"] != "look")
    yield from (f"{label} started {count} times" for label, count in starts.items() if count > 1)
    ended = {line["stamp"] for line in seen.logged("end")}
    for run in seen.runs:
        for result in run.all("tool_finished"):
            label, outcome = run.labels[result["call_id"]], result["outcome"]
            if label and (result["text"] not in ended if outcome == "ok" else starts[label] and outcome != "unknown"):
                yield f"the model was told that {label} was {outcome}"


def nothing_is_paid_without_approval(seen):
    approved = set()
    for run in seen.runs:
        calls = {entry["approval_id"]: entry["call_id"] for entry in run.all("approval_asked")}
        yes = (entry for entry in run.all("approval_decided") if entry["decision"] == "approved")
        approved |= {run.labels[calls[entry["approval_id"]]] for entry in yes}
    paid = {line["label"] for line in seen.logged("start") if line["tool"] == "pay"}
    yield from (f"{label} was paid" for label in paid if not (label in approved and deserves_approval(label)))


def there_is_one_writer(seen):
    for run in seen.runs:
        owner = None
        for entry in run.journal:
            kind, stamp = entry["kind"], STAMP.search(entry.get("text", ""))
            if kind in ("claimed", "worker_lost", "parked", "released", "ended"):
                owner = entry["worker"] if kind == "claimed" else None
            elif stamp and stamp[1] != owner and kind in FINISHES and entry.get("name") != "spawn_subagent":
                yield f"{stamp[1]} wrote to {run.name} while its owner was {owner}"
            elif kind in ("model_started", "tool_started") and not owner:
                yield f"a step of {run.name} started while it had no owner"


def waiting_is_free(seen):
    return (
        f"{id_} was held as it was {status}"
        for id_, status, how in seen.sightings
        if status != "running" and how == "held"
    )


def nothing_is_stranded(seen):
    yield from (
        f"nothing would have moved {id_}, which was {status}" for id_, status, how in seen.sightings if how == "nothing"
    )
    yield from (f"{run.name} never ended: {run.fields['status']}" for run in seen.runs if not run.ending)
    yield from (f"{name} exited by itself" for name in seen.exited)


def money_adds_up(seen):
    below, billed, by_stamp = Counter(), Counter(), {line["stamp"]: line["nanousd"] for line in seen.bill}
    for run in seen.runs:
        below[run.parent_id] += run.cost
    for line in seen.bill:
        billed[line["name"]] += line["nanousd"]
    for run in seen.runs:
        spent = sum(entry["spend"]["cost_nanousd"] for entry in run.journal if "spend" in entry)
        if not billed[run.name] <= spent == run.own_cost == run.cost - below[run.id]:
            yield f"{run.name}: billed {billed[run.name]}, journal {spent}, own {run.own_cost}, in all {run.cost}"
        for reply in run.all("model_replied"):
            if reply["spend"]["cost_nanousd"] != by_stamp[STAMP.search(reply["text"])[0]]:
                yield f"a reply of {run.name} was not booked as it was billed"
    if seen.ledger_nanousd != below[None]:
        yield f"the ledger has {seen.ledger_nanousd}, and the runs {below[None]}"


def no_budget_is_exceeded(seen):
    for run in seen.roots:
        if (budget := seen.asked[run.name].get("budget")) and max(run.cost, seen.billed({run.name})) > budget * 1e9:
            yield f"{run.name} spent more than ${budget}"
    thrifty = {name for name, ask in seen.asked.items() if ask.get("agent") == "thrifty"}
    days = len({entry["at"] // DAY_MS for run in seen.roots for entry in run.journal})
    if seen.billed(thrifty) > THRIFTY_USD * 1e9 * days:
        yield f"the agent with a daily budget was billed {seen.billed(thrifty)}"


def no_limit_is_exceeded(seen):
    limits = {"pay": PAY_LIMIT, "model": MODEL_LIMIT}
    return (f"{peak} calls of {name} ran at once" for name, peak in _peaks(seen).items() if peak > limits[name])


def _peaks(seen):
    """A worker that has lost a run may finish its call, which is the stated edge. Such calls do not count."""
    pays = [(x["at"], 1 if x["phase"] == "start" else -1, x["stamp"]) for x in seen.tool_log if x["tool"] == "pay"]
    asks = [(x[end], by, x["stamp"]) for x in seen.bill if "until" in x for end, by in (("from", 1), ("until", -1))]
    peaks = {}
    for name, changes in {"pay": pays, "model": asks}.items():
        now = peaks[name] = 0
        for _, change, stamp in sorted(changes):
            now += change * (stamp in seen.recorded_stamps)
            peaks[name] = max(peaks[name], now)
    return peaks


def there_is_never_silence(seen):
    for run in seen.roots:
        ask, ending = seen.asked[run.name], run.ending or {}
        excuses = {
            None: ending.get("answer", "").startswith(f"finished {run.name} "),
            "cancelled": ask.get("cancelled"),
            "budget_exceeded": ask.get("budget") or ask.get("agent") == "thrifty",
            "crash_loop": len(run.all("worker_lost")) >= 5,
        }
        if not excuses.get(ending.get("error_code")):
            yield f"{run.name} ended with {ending}"
        elif "chat" in ask and not _times_told(seen, run):
            yield f"the chat of {run.name} was not told of its ending"


def _times_told(seen, run):
    has_own_budget = run.ending.get("budget_of") == f"run:{run.id}"
    words = {
        None: f"finished {run.name} ",
        "cancelled": "stopped",
        "budget_exceeded": "would cost more than one request may" if has_own_budget else "today's budget is used up",
        "crash_loop": "something went wrong on my side",
    }.get(run.ending.get("error_code"), "I could not finish")
    return sum(chat == seen.asked[run.name]["chat"] and words.lower() in text.lower() for chat, text in seen.chats)


def every_request_is_valid(seen):
    return (f"{line['name']}: {line['flaw']}" for line in seen.bill if line["flaw"])


def cost_is_linear(seen):
    """No entry holds those before it, and nothing walks all keys."""
    for run in seen.runs:
        if run.bytes > 6000 + 600 * len(run.journal):
            yield f"the {len(run.journal)} entries of {run.name} take {run.bytes} bytes"
    if seen.scans:
        yield f"Redis was asked for all its keys {seen.scans} times"


def no_key_is_left_behind(seen):
    return (key for key in seen.keys_left if key not in LASTING_KEYS)


PROMISES = [
    accepted_is_durable,
    paid_work_is_not_redone,
    no_side_effect_starts_twice,
    nothing_is_paid_without_approval,
    there_is_one_writer,
    waiting_is_free,
    nothing_is_stranded,
    money_adds_up,
    no_budget_is_exceeded,
    no_limit_is_exceeded,
    there_is_never_silence,
    every_request_is_valid,
    cost_is_linear,
    no_key_is_left_behind,
]


def check(seen):
    return {promise.__name__.replace("_", " "): list(promise(seen)) for promise in PROMISES}


def summary(seen):
    def count(kind, **having):
        return sum(having.items() <= entry.items() for run in seen.runs for entry in run.all(kind))

    in_chats = [run for run in seen.roots if "chat" in seen.asked[run.name] and run.ending]
    return {
        "runs": len(seen.roots),
        "sub-agents": len(seen.runs) - len(seen.roots),
        "endings": dict(
            Counter((run.ending or {"error_code": "none"}).get("error_code", "answered") for run in seen.roots)
        ),
        "faults": f"{seen.faults.total()} {dict(seen.faults)}",
        "takeovers": count("worker_lost"),
        "approvals": count("approval_asked"),
        "model requests": len(seen.bill),
        "side effects": sum(line["tool"] != "look" for line in seen.logged("start")),
        "reported as unknown": count("tool_finished", outcome="unknown"),
        "most calls at once": _peaks(seen),
        "endings sent to chats": len(in_chats),
        "of which more than once": sum(_times_told(seen, run) > 1 for run in in_chats),
        "sightings of unfinished runs": len(seen.sightings),
    }
