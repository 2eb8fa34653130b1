"""The promises, each as a function that yields the breaches which it finds in the evidence.

A guest is erased, so what a guest's run did can be checked only against what was seen outside.
"""

from collections import Counter, defaultdict

from jazz_workers.store.redis.keys import Key

from chaos.evidence import FINISHES, STAMP
from chaos.plans import CARD, MODEL_LIMIT, PAY_LIMIT, THRIFTY_USD, deserves_approval, is_guest, is_screened_out, root_of

LASTING_KEYS = {Key.counters.value, Key.archive.value}
DAY_MS = 86_400_000
MIN_BACKLOG = 40


def accepted_is_durable(seen):
    roots = defaultdict(list)
    for run in seen.roots:
        roots[run.name].append(run.id)
    for name, ask in seen.asked.items():
        if not is_guest(name) and (len(roots[name]) != 1 or roots[name][0] != ask.get("run", roots[name][0])):
            yield f"{name} became the runs {roots[name]}"
    heard = {entry["approval_id"]: entry["decision"] for run in seen.runs for entry in run.all("approval_decided")}
    for id_, (label, decision) in seen.decided.items():
        if heard.get(id_) != decision and not is_guest(label):
            yield f"the decision on {label} was lost"
    for run in seen.roots:
        for sent, kind in {"signal": "signalled", "message": "steered"}.items():
            is_void = run.ending and run.ending["status"] != "succeeded"  # It may have ended before it could read it.
            if sent in seen.asked[run.name] and len(run.all(kind)) != 1 and not (is_void and not run.all(kind)):
                yield f"{run.name} got its {sent} {len(run.all(kind))} times"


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
    unrecorded = (step for step in outside - begun if not is_guest(step if isinstance(step, str) else step[0]))
    yield from (f"{step} ran {outside[step]} times, with {begun[step]} on record" for step in unrecorded)


def no_side_effect_starts_twice(seen):
    starts = Counter(line["label"] for line in seen.logged("start") if line["tool"] != "look")
    yield from (f"{label} started {count} times" for label, count in starts.items() if count > 1)
    stamps = {phase: {line["stamp"] for line in seen.logged(phase)} for phase in ("start", "end")}
    for run in seen.runs:
        for result in run.all("tool_finished"):
            label, outcome = run.labels[result["call_id"]], result["outcome"]
            stamp = STAMP.search(result.get("text", ""))
            happened = stamp and stamp[0] in stamps["start" if result.get("is_settled") else "end"]
            if label and (not happened if outcome == "ok" else starts[label] and outcome != "unknown"):
                yield f"the model was told that {label} was {outcome}"


def a_check_settles_every_outcome(seen):
    """A run that is stopped does not wait to ask."""
    for run in seen.runs:
        for result in run.all("tool_finished") if run.ending and run.ending["status"] == "succeeded" else ():
            if result["name"] == "transfer" and result["outcome"] == "unknown":
                yield f"{run.labels[result['call_id']]} was left unknown"


def hooks_let_nothing_through(seen):
    yield from (f"{line['label']} was started" for line in seen.logged("start") if is_screened_out(line["label"]))
    yield from (f"{run.name} has stored a card" for run in seen.runs if CARD in str(run.journal))
    yield from (f"the model was sent a card in {line['name']}" for line in seen.bill if line["has_card"])


def nothing_is_paid_without_approval(seen):
    approved = set()
    for run in seen.runs:
        calls = {entry["approval_id"]: entry["call_id"] for entry in run.all("approval_asked")}
        yes = (entry for entry in run.all("approval_decided") if entry["decision"] == "approved")
        approved |= {run.labels[calls[entry["approval_id"]]] for entry in yes}
    paid = {line["label"] for line in seen.logged("start") if line["tool"] == "pay"}
    for label in paid:
        if not (deserves_approval(label) and (label in approved or is_guest(label))):
            yield f"{label} was paid"


def there_is_one_writer(seen):
    for run in seen.runs:
        owner = None
        for entry in run.journal:
            kind, stamp = entry["kind"], STAMP.search(entry.get("text", ""))
            is_passed_on = entry.get("name") == "spawn_subagent" or entry.get("is_settled")
            if kind in ("claimed", "worker_lost", "parked", "released", "ended"):
                owner = entry["worker"] if kind == "claimed" else None
            elif stamp and stamp[1] != owner and kind in FINISHES and not is_passed_on:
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
    if (booked := seen.ledger.total() - seen.ledger["forgetful"]) != below[None]:
        yield f"the ledger has {booked}, and the runs {below[None]}"
    if seen.ledger["forgetful"] < (guests := seen.billed(set(filter(is_guest, seen.asked)))):
        yield f"the ledger has {seen.ledger['forgetful']} for the guests, who were billed {guests}"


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
    limited = [x for x in seen.bill if "until" in x and x["is_limited"]]
    asks = [(x[end], by, x["stamp"]) for x in limited for end, by in (("from", 1), ("until", -1))]
    peaks = {}
    for name, changes in {"pay": pays, "model": asks}.items():
        now = peaks[name] = 0
        for _, change, stamp in sorted(changes):
            now += change * (stamp in seen.recorded_stamps)
            peaks[name] = max(peaks[name], now)
    return peaks


def there_is_never_silence(seen):
    webhooks = set(seen.webhooks)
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
        elif "webhook" in ask and (run.id, f"run.{ending['status']}") not in webhooks:
            yield f"no webhook told of the ending of {run.name}"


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


def no_one_hurts_the_rest(seen):
    """That no run or key stops a worker for long is shown by the others: none is stranded, and none ends for it."""
    names = {run.id: run.name for run in seen.roots}
    for tenant, shown in seen.glimpses:
        if (name := root_of(names.get(shown, shown))) in seen.asked and seen.asked[name].get("tenant") != tenant:
            yield f"{tenant} was shown {name}"
    for line in seen.bill:
        yield from (f"the model of {line['name']} saw {name}" for name in line["roots"] - {root_of(line["name"])})
    for number, waits in waits_in_floods(seen).items():
        if all(backlog >= MIN_BACKLOG and passed_by > 0.7 * backlog for backlog, passed_by in waits):
            yield f"flood {number} starved the others: of the backlog, so many went first: {waits}"


def waits_in_floods(seen):
    """For each run that came just after a flood: how many of the flood were waiting, and how many went first."""
    hogs, others, waits = defaultdict(list), defaultdict(list), defaultdict(list)
    for run in seen.roots:
        if (flood := seen.asked[run.name].get("flood")) and (starts := run.all("model_started")):
            (hogs if run.name.startswith("hog") else others)[flood].append((run.journal[0]["at"], starts[0]["at"]))
    for flood, runs in others.items():
        for came_at, served_at in runs:
            backlog = [at for _, at in hogs[flood] if at > came_at]
            waits[flood].append((len(backlog), sum(at < served_at for at in backlog)))
    return waits


def the_last_word_counts(seen):
    """A message counts once its sender is told that it is stored. The promise's other half is that on approvals."""
    requests = {line["stamp"]: line for line in seen.bill}
    for run in seen.roots:
        told_at = seen.asked[run.name].get("message")
        approved_since, calls, was_seen, has_come = set(), {}, False, False
        for entry in run.journal if told_at else ():
            match entry["kind"]:
                case "steered":
                    has_come = True
                case "model_replied":
                    was_seen = requests[STAMP.search(entry["text"])[0]]["has_message"]
                case "approval_asked":
                    calls[entry["approval_id"]] = entry["call_id"]
                case "approval_decided" if has_come:
                    approved_since.add(calls[entry["approval_id"]])
                case "tool_started" | "child_spawned" if entry.get("proposal", {}).get("risk") != "read-only":
                    is_late = has_come or entry["at"] > told_at * 1000
                    if is_late and not (was_seen or entry["call_id"] in approved_since):
                        yield f"{run.name} began the call {entry['call_id']} with its message unread"


def the_erased_are_gone(seen):
    return (f"{name} is still on record" for name in seen.guests_on_record)


def no_key_is_left_behind(seen):
    return (key for key in seen.keys_left if key not in LASTING_KEYS)


PROMISES = [
    accepted_is_durable,
    paid_work_is_not_redone,
    no_side_effect_starts_twice,
    a_check_settles_every_outcome,
    hooks_let_nothing_through,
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
    no_one_hurts_the_rest,
    the_last_word_counts,
    the_erased_are_gone,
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
        "of which flows": sum(bool(run.fields.get("is_flow")) for run in seen.roots),
        "of which the released commit made": sum(run.journal[0].get("format", 1) == 1 for run in seen.roots),
        "of which archived": sum(run.is_archived for run in seen.roots),
        "further runs erased": sum(map(is_guest, seen.asked)),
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
        "settled by a check": count("tool_finished", is_settled=True),
        "verdicts of hooks": count("verdict"),
        "signals": count("signalled"),
        "messages": sum("message" in ask for ask in seen.asked.values()),
        "calls skipped for a message": sum(
            "sent a message" in e["text"] for r in seen.runs for e in r.all("tool_finished")
        ),
        "floods with a backlog": sum(waits[0][0] >= MIN_BACKLOG for waits in waits_in_floods(seen).values()),
        "endings sent to webhooks": len({run_id for run_id, kind in seen.webhooks if kind.startswith("run.")}),
        "most calls at once": _peaks(seen),
        "endings sent to chats": len(in_chats),
        "of which more than once": sum(_times_told(seen, run) > 1 for run in in_chats),
        "sightings of unfinished runs": len(seen.sightings),
    }
