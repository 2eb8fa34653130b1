"""Every key and channel, after the namespace and a colon. The scripts get this same map as `key(name, ...)`."""

from enum import Enum


class Key(Enum):
    # A run. A family lives until its root ends, and then until it is archived or its `keep` setting is over.
    run = "run:%s"  # hash: owner, fence, journal length, status, totals
    journal = "run:%s:journal"  # stream: the entries that are not yet packed; entry n has the id n-0
    pages = "run:%s:pages"  # list: the earlier entries, compressed; the run's field `pages` says where each ends
    snapshot = "run:%s:snapshot"  # string: a cache of the fold, for a long run
    bodies = "run:%s:bodies"  # hash: call id → a result too large for the journal, compressed from format 2 on
    inbox = "run:%s:inbox"  # list: entries from those who do not own the run, for the owner to copy
    posted = "run:%s:posted"  # set: ids of inbox items, so that a resend adds nothing
    children = "run:%s:children"  # list
    owned_keys = "run:%s:belongings"  # set: the names of its approvals' and idempotency keys
    pending = "run:%s:pending"  # sorted set: its own and its descendants' pending approvals, by age
    places = "run:%s:places"  # hash: holder → the limit whose permit it has, or in whose line it stands
    window = "run:%s:window:%s"  # set, for one map of a flow: the children that may run now
    outside_window = (
        "run:%s:outside:%s"  # sorted set, for the same map: the children that wait for a place, in their order
    )
    tickets = "run:%s:tickets"  # hash, while it has requests to the judge in flight: ticket → its estimate
    judged = "run:%s:judged"  # hash: use and measure → amount
    dropped = "run:%s:dropped"  # hash, kept 30 days: call id or path → what the judge saved by dropping that
    deltas = "run:%s:deltas"  # stream that expires: batches of streamed text, by journal position and number
    idempotency = "key:%s"  # string: digest of a principal and a key → run id
    approval = "approval:%s"  # hash: the proposal, who may decide, and the decision
    shared = "shared:%s"  # hash, by digest: a prompt, a list of tools or an agent, and how many runs name it

    # A conversation. It lives until it has been idle for its `keep` setting, or is pushed out by newer ones.
    conversation = "conversation:%s"  # hash: its active run, its latest, and the agent that bounds it; see `record_of`
    past = "past:%s"  # string: a snapshot of what its next run will see
    turns = "conversation:%s:runs"  # list: its runs in order, after those that are in the archive
    backlog = "conversation:%s:backlog"  # list: those that wait for their turn
    grants = "grants:%s"  # hash, for a conversation, a routine or a lone root: principal and key → who granted it

    # Time. A timer is a run that was created for later: a chat's reminder, or a conversation's wake trigger.
    timers = "appointments:%s"  # sorted set: run → when it starts
    zones = "zones"  # hash that lasts: principal → time zone
    schedules = "schedules"  # set of names
    schedule = "schedule:%s"  # hash, until it is unscheduled: its definition, its queue, its next time
    routines = "routines:%s"  # set: the names of the schedules that a principal has made from a chat
    routines_in = "routines-in:%s"  # set: the same, for a channel
    history = "workflow:%s:history"  # list, kept 400 days: the latest times, each with its run or why it had none

    # Indexes. What expires leaves them.
    runs = "runs"  # sorted set, by id and so by age
    runs_by_status = "runs:%s"  # the same, for the roots that have one status
    # In these two, a member is the id of a root that is in no conversation, or conversation:ID.
    kept = "kept"  # sorted set: what has finished → when it is deleted
    finished = "finished"  # sorted set: what has finished → since when, for the move to the archive
    recent_conversations = "recent-conversations"  # sorted set: conversation → when a turn of it last began or ended
    approvals = "approvals"  # sorted set: pending approval → when it expires
    approval_reminders = "approval-reminders"  # sorted set: a chat's pending approval → when its approvers are reminded
    granted = "granted"  # set: the scopes that have grants
    # A worker of format 1 writes these two, and the janitor takes over what is in them.
    expiring = "expiring"  # sorted set: finished run → when its keys expire
    idle_conversations = "conversations"  # sorted set: conversation → when it expires
    agent_conversations = "conversations:%s"  # sorted set: an agent's bounded conversations, by last use

    # A tenant. An owner is a tenant, or TENANT~PRINCIPAL. The indexes are its share of those above.
    tenant_runs = "tenant:%s:runs:%s"  # sorted set: its roots that have one status
    tenant_approvals = "tenant:%s:approvals"  # sorted set: pending approval → when it expires
    conversations_of = "conversations-of:%s"  # sorted set, for an owner: conversation → when it was last used
    tenant_budget = "tenant:%s:budget"  # hash, until the tenant is erased: `day` and `month` in nanousd, and `runs`
    tenant_active = "tenant:%s:active"  # set: its runs that are queued or running
    tenant_line = "tenant:%s:line"  # sorted set: those that its cap holds back, by the round in which each is served
    tenant_ledger = "tenant:%s:ledger:%s"  # hash for one day, kept 400: its share of the ledger
    spenders = "spenders:%s"  # set for one day, kept 400: the tenants that have a ledger
    spent_in_month = "spent-in-month:%s"  # hash for one month, kept two: tenant → nanousd
    token = "token:%s"  # string, until it expires or is revoked: what a token may do, and its digest
    tokens = "tokens"  # sorted set: token → when it expires
    tenant_tokens = "tenant:%s:tokens"  # the same, for one tenant
    requests = "requests:%s"  # string, kept a minute: how many requests a caller has made
    receipt = "receipt:%s"  # string that expires: what the server remembers of a request, by a digest of it

    # A concurrency limit. These live while it has holders or a line. A holder is RUN/CALL, or RUN/model.
    limits = "limits"  # hash: limit → how many permits it has
    permits = "limit:%s:permits"  # set of holders
    line = "limit:%s:line"  # sorted set of holders, by the round in which each is served
    line_ends = "line-ends:%s"  # hash, for the key of a line: principal or tenant → its last holder in that line
    offers = "offers"  # sorted set: LINE|HOLDER → when the offer of its turn lapses
    pause = "pause:%s"  # string that expires: no worker calls this model

    # Money. An account is run:ID, fleet, agent:NAME, user:PRINCIPAL, tenant:NAME or month:TENANT.
    reserved = "reserved:%s"  # hash, while an account has attempts in flight: run or ticket → nanousd and tokens
    budget_line = "short:%s"  # sorted set: the runs that wait for those attempts to settle, by arrival
    allowance = "allowance:%s"  # hash: a principal's budget that is not in the settings; daily, unless it has `spent`
    spent = "spent:%s"  # hash for one day, kept two: account → nanousd
    ledger = "ledger:%s"  # hash for one day, kept 400: agent, model and measure → amount

    counters = "counters"  # hash that lasts: a metric and its labels → its total
    archive = "archive"  # hash that lasts: the id of the fleet's archive, and the latest ending that has gone there
    janitor = "janitor"  # string that expires: the token of the one worker that is deleting and archiving
    synced = "synced"  # string that expires: written so that there is a write to wait for
    calibration = "calibration:%s"  # string, kept 30 days from its last change: a model's bytes a token

    # The judge. Labels and switches last.
    answer = "judge:answer:%s"  # string, kept 10 minutes: the answer to a question about a state
    tallied = "judge:tallied:%s"  # string, kept an hour: marks figures as counted
    judge_day = "judge:day:%s"  # hash for one day, kept 400: use and measure → amount
    judged_runs = "judge:runs"  # sorted set, kept 30 days: the latest runs that it had to do with
    rulings = "judge:rulings"  # stream, kept 30 days: the latest
    labels = "judge:labels"  # hash: ruling → its use, its probability, and what was true
    acting = "judge:acting"  # set: the uses that are out of shadow

    published = "agents"  # hash, kept a week: name → an agent that a worker's plugin defines
    published_at = "agents:seen"  # sorted set, kept a week: those names → when a worker last had each
    published_flows = "flows"  # These two are the same for flows.
    published_flows_at = "flows:seen"
    tool_list = "tools:%s"  # string, kept a week: what an MCP server with these settings has
    mcp_login = "login:%s"  # string, kept a year from its last refresh: an MCP server's OAuth tokens, encrypted
    mcp_refresh = "refreshing:%s"  # string, kept a minute: the lock of the worker that refreshes those

    # Memory. A scope is what an agent knows of one principal or channel. It lasts until its notes are deleted.
    memory = "memory:%s"  # hash: name → note
    memory_edits = "memory-edits:%s"  # sorted set, kept 30 days: the latest edits, so that a repeat changes nothing
    memories = "memories"  # set of scopes

    # Peers. Both tables last until a peer is revoked.
    guests = "peers:guests"  # hash: name → what that peer may ask here, and the digest of its token
    hosts = "peers:hosts"  # hash: name → where we may ask that peer, and our token there
    invite = "peers:invite:%s"  # string that expires: a guest to be, and the digest of its link's secret
    peer_log = "peers:log"  # list, kept 400 days: the latest that happened

    # Mail, for the bridges of a service. A lane is in|CHAT or out|CHAT. Letters are kept 30 days from their last use.
    # Workers serve the service `https`, which has a lane out|RUN for each family that is delivered to a URL.
    lanes = "mail:%s"  # sorted set: lane → when its first letter may be taken
    letters = "mail:%s:letters:%s"  # sorted set: a lane's letters, by when they are due
    lane = "mail:%s:lane:%s"  # hash: the token of its holder, when it is free again, its failures
    notes = "mail:%s:notes:%s"  # string: how far a bridge has got with the letters on one subject
    file = "mail:%s:file:%s"  # hash: the pieces of the file that a letter carries, by number
    seen = "mail:%s:seen:%s"  # set that expires: what has been counted under a name
    remembered = "mail:%s:value:%s"  # string, kept 400 days from its last use
    lock = "mail:%s:lock:%s"  # string that expires: the token of the one bridge that may do something
    bridges = "bridges"  # sorted set: bridge → when it is taken for gone
    bridge = "bridge:%s"  # hash that expires: its service, name and health

    # The due index of a queue. A run that has no owner and does not wait for news is in one of the two.
    due = "due:%s"  # sorted set: run, or schedule:NAME → when it becomes ready
    ready = "ready:%s"  # sorted set: run → when its last hint was sent
    principals = "principals:%s"  # sorted set: those that have ready runs, in turn. A tenant's count as one, TENANT~.
    tenant_principals = "tenant:%s:principals:%s"  # the same, within a tenant
    ready_of = "ready-of:%s:%s"  # sorted set, for a queue and a principal: its ready runs, in order
    picked = "picked:%s"  # sorted set: a ready run that a worker is about to claim → since when
    swept = "swept:%s"  # string that expires, in a large fleet: when the queue was last swept
    queues = "queues"  # set: the queues that have ready runs

    # Celery's lists. Their contents are only hints.
    urgent_hints = "queue:%s"
    normal_hints = "queue:%s#1"
    celery = "celery:%s"  # the channels of its remote control and events, and the keys of replies, kept a minute

    # A worker. These live until it retires or is buried.
    workers = "workers"  # sorted set: worker → when its lease ends
    reaped = "reaped"  # string that expires, in a large fleet: when the workers were last looked over
    worker = "worker:%s"  # hash: name, queues, signs of life
    held = "worker:%s:held"  # hash: run → the token of its claim
    kept_permits = "worker:%s:kept"  # hash: holder → limit, for abandoned calls that still have their permits

    # Channels
    presence = "presence:%s"  # a worker listens; a message is the id of a run with news in its inbox
    new_mail = "mail:%s:new"  # the bridges of a service listen
    live = "live:%s"  # followers listen; a message is the journal position at which there is news
    ending = "ending:%s"  # the same, but only for the position at which it ends


def full_key(namespace: str, key: Key, *parts: str) -> str:
    return f"{namespace}:{key.value % parts}"
