"""What the checker is given: the journals, and all that the world outside the fleet has seen.

Of the engine it uses only the names of the keys and the tables, and none of the logic.

Every tool result and model reply carries a stamp, which names the worker that got it and is never used twice.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import psycopg

from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.pages import decompress

STAMP = re.compile(r"<(\S+) \w+>")
FINISHES = ("model_replied", "tool_finished")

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
  awaits = awaits or redis.call('HGET', key('run', id), 'waiting_for') == 'signal'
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


def read_runs(store, database_url):
    """Find the runs by their own keys and rows, so that one which is missing from the indexes is checked too."""
    suffixes = (key.name.removeprefix(store[Key.run, ""].name) for key in store.find(Key.run))
    ids = [suffix for suffix in suffixes if ":" not in suffix]
    runs = {id_: Run(id_, store[Key.run, id_].hgetall(), store.journal(id_)) for id_ in ids}
    rows = defaultdict(list)
    for number, page in query(database_url, "SELECT run, data FROM jazz_pages ORDER BY run, last"):
        rows[number] += [line.split(" ", 1) for line in decompress(page).decode().split("\n")]
    for number, id_, fields in query(database_url, "SELECT number, id, fields FROM jazz_runs"):
        runs[id_] = Run(id_, fields, rows[number], is_archived=True)
    return list(runs.values())


def read_everything(store, database_url):
    """Return all that Redis and the archive hold, as one text."""
    tables = query(database_url, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'jazz%'")
    values = (value for (table,) in tables for row in query(database_url, f"SELECT * FROM {table}") for value in row)
    return "\n".join([store.everything(), *(str(decompress(v) if isinstance(v, bytes) else v) for v in values)])


def query(database_url, statement):
    if not database_url:
        return []
    with psycopg.connect(database_url) as connection:
        return connection.execute(statement).fetchall()


def read_ledger(store):
    """Return the cost that is booked to each agent."""
    costs = Counter()
    for day in store.find(Key.ledger):
        for name, amount in day.hgetall().items():
            if name.startswith("cost_nanousd "):
                costs[json.loads(name.partition(" ")[2])[0]] += int(amount)
    return costs


class Run:
    def __init__(self, run_id, fields, rows, is_archived=False):
        self.id, self.fields, self.is_archived = run_id, fields, is_archived
        self.journal = [json.loads(entry) | {"at": int(at)} for at, entry in rows]
        self.bytes = sum(len(entry) for _, entry in rows)
        prompt = self.journal[0]["prompt"]
        self.name = json.loads(prompt)["name"] if fields.get("is_flow") else prompt.partition("\n")[0]
        self.parent_id = self.journal[0].get("parent_id")
        self.ending = self.journal[-1] if self.journal[-1]["kind"] == "ended" else None
        self.cost, self.own_cost = (int(fields.get(name, 0)) for name in ("cost_nanousd", "own_cost_nanousd"))
        calls = [call for reply in self.all("model_replied") for call in reply.get("calls", ())]
        calls += [step | {"id": step["call_id"]} for step in self.all("step_began") if step["step"] == "call"]
        self.labels = {call["id"]: json.loads(call["arguments"]).get("label") for call in calls}

    def all(self, *kinds):
        return [entry for entry in self.journal if entry["kind"] in kinds]


@dataclass
class Evidence:
    asked: dict  # a run's name → what its asker was told and did
    decided: dict  # an approval's id → the label of the call that was shown, and the decision
    glimpses: set  # each tenant with each run's id or name that it was shown
    runs: list
    ledger: Counter
    bill: list
    tool_log: list
    chats: list
    webhooks: list
    faults: Counter
    sightings: list
    scans: int
    exited: list
    guests_on_record: set  # the names of that kind which Redis or the archive still holds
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
