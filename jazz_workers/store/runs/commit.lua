#!lua flags=allow-oom
-- The one way in which a journal grows: entries and all their effects, or nothing.
-- A decision that news has outdated is left out, and the staged entries before it are still written.
-- It runs on a full Redis too, so that work which was accepted and paid for is still recorded.
-- Only a commit with bodies is first tried without that flag: a run can do without those.

--include admission/_permits.lua
--include admission/_reservations.lua
--include approvals/_approvals.lua
--include billing/_booking.lua
--include mailbox/_run_letters.lua
--include metrics/_counters.lua
--include retention/_indexes.lua
--include runs/_contents.lua
--include runs/_conversation.lua
--include runs/_conversation_keys.lua
--include runs/_create.lua
--include runs/_inbox.lua
--include runs/_items.lua
--include runs/_journal.lua
--include runs/_queue.lua
--include runs/_tenants.lua
--include schedules/_timers.lua
--include workers/_ownership.lua

local id, move = args.run, args.move
local run = read_hash(key('run', id))
local staged = args.staged or { entries = {}, effects = {} }
local last_position = args.position + #staged.entries + #args.entries

-- When Redis's clock is set, the entries go on by the writer's, so that the step does not count as working time.
local at = now
if args.writer_now and math.abs(now - args.writer_now) > args.max_skew_ms then at = args.writer_now end
at = math.max(at, staged.at or 0)

local function done(status, written_at)
  local oldest = redis.call('ZRANGE', key('ready', run.queue), 0, 0, 'WITHSCORES')[2]
  local inbox = redis.call('LRANGE', key('inbox', id), 0, -1)
  return reply(status, { at = tonumber(written_at), inbox = inbox, others_waited_ms = oldest and now - oldest or 0 })
end

local function needs_admission(model)
  if redis.call('EXISTS', key('pause', model), key('allowance', run.principal)) > 0 then return true end
  local tenant = tenant_of(run.principal)
  local budgets = tenant and redis.call('HMGET', key('tenant_budget', tenant), 'day', 'month') or {}
  return budgets[1] or budgets[2]
end

if not run.position then return reply('fenced') end
if run.commit == args.id then -- This is a resend.
  return done(tonumber(run.position) < last_position and 'outdated' or 'ok', run.committed_at)
end
if run.token ~= args.token or tonumber(run.position) ~= args.position then return reply('fenced') end
local is_outdated = (args.decision and redis.call('LLEN', key('inbox', id)) > args.consumed)
  or (args.unadmitted and needs_admission(args.unadmitted))
if is_outdated and not args.staged then return done('outdated', now) end

local conversation = not run.parent_id and run.conversation_id
local resuming = move and move.to == 'ready' and FINISHED[run.status]
if resuming and run.leaving then return reply('fenced') end -- It is on its way to the archive, or is being deleted.
if resuming and conversation then
  local latest, active = unpack(redis.call('HMGET', record_of(conversation), 'latest', 'active'))
  if latest ~= id or active then return reply('superseded') end
end

-- `effects.py` derives these operations from the entries.
local effects, moves = {}, {}

function effects.set(op) write_hash(key('run', id), op.fields) end
function effects.clear(op) redis.call('HDEL', key('run', id), unpack(op.names)) end
function effects.count(op) redis.call('HINCRBY', key('run', id), op.name, op.by or 1) end
function effects.ask(op) open_approval(id, op.approval, op.fields, op.expires_in_ms) end
function effects.doing(op) report_progress(run, op.what) end
function effects.leave(op) leave_place(id, id .. '/' .. op.step) end

function effects.say(op)
  if run.parent_id or (op.is_aside and (run.wakes or not is_watched(run))) then return end
  local data = { text = op.text, fromModel = true, isAside = op.is_aside }
  write_to_chat(run, { kind = 'text', subject = args.id, last = true, data = data })
end

function effects.take_signal(op)
  for _, name in ipairs({ 'signals', 'signals ' .. op.name }) do
    if redis.call('HINCRBY', key('run', id), name, -1) <= 0 then redis.call('HDEL', key('run', id), name) end
  end
end

function effects.pause(op)
  local pause = key('pause', op.model)
  if redis.call('PTTL', pause) < op.ms then redis.call('SET', pause, 1, 'PX', op.ms) end
end

function effects.calibrate(op)
  local name = key('calibration', op.model)
  local before = redis.call('GET', name) or op.bytes_per_token
  redis.call('SET', name, before + 0.2 * (op.bytes_per_token - before), 'PX', 30 * DAY_MS)
end

function effects.attempt(op)
  if op.reads_messages and run.unread_messages then
    redis.call('HDEL', key('run', id), 'unread_messages', 'unread_bytes')
  end
  op.began_at = at
  op.position = last_position
  redis.call('HSET', key('run', id), 'attempt', cjson.encode(op))
end

-- The buckets of the histogram double, from an eighth of a second.
function effects.measure(op)
  local attempt = run.attempt and cjson.decode(run.attempt)
  if op.error then return count(1, 'errors', attempt and attempt.model or '', op.error) end
  if not attempt then return end
  local ms = math.max(0, at - attempt.began_at)
  count(1, 'latency', attempt.model, math.ceil(math.log(math.max(ms, 125) / 125) / math.log(2)))
  count(ms, 'latency_ms', attempt.model)
end

function effects.lose()
  book_lost_attempt(id)
  leave_place(id, id .. '/model')
end

function effects.settle(op)
  redis.call('HDEL', key('run', id), 'attempt')
  if op.amounts then book(id, op.model, op.amounts) end
  leave_place(id, id .. '/model')
  unreserve(id)
end

function effects.keep_permit(op)
  local holder = id .. '/' .. op.step
  local limit = redis.call('HGET', key('places', id), holder)
  if limit then
    redis.call('HDEL', key('places', id), holder)
    redis.call('HSET', key('kept_permits', run.owner), holder, limit)
  end
end

function effects.spawn(op)
  -- A child goes where its parent is, unless its agent has a queue of its own and the family is not private.
  if not op.own_queue or run.queue:find('^private%.') then op.fields.queue = run.queue end
  op.fields.urgent = run.interactive or 0
  op.fields.interactive = run.interactive
  create_run(op.child, op.fields, { op.entry }, op.shared)
  redis.call('RPUSH', key('children', id), op.child)
  admit_child(op.child)
end

function effects.resume_child(op)
  redis.call('HDEL', key('run', op.child), 'commit', unpack(op.clear))
  append(op.child, tonumber(redis.call('HGET', key('run', op.child), 'position')), { op.entry }, now)
  write_hash(key('run', op.child), op.fields)
  admit_child(op.child)
end

function effects.drop_step(op)
  leave_place(id, id .. '/' .. op.step)
  local is_pending = op.approval and redis.call('ZSCORE', key('pending', id), op.approval)
  if is_pending then close_approval(op.approval, 'withdrawn', 'fleet') end
  for _, child in ipairs(op.children) do ask_to_cancel(child, op.cancel) end
end

function effects.stop_children(op)
  redis.call('HSET', key('run', id), 'stopping', 1)
  if run.has_steps then redis.call('HSET', key('run', id), 'halting', 1) end
  withdraw_approvals(id)
  for _, child in ipairs(redis.call('LRANGE', key('children', id), 0, -1)) do ask_to_cancel(child, op.cancel) end
end

function moves.ready()
  if resuming then forget_finished(id) end
  if resuming and conversation then take_turn(conversation, id) else make_ready(id) end
end

function moves.refused()
  redis.call('HSETNX', key('run', id), 'refused_since', now)
  set_status(id, 'queued')
  redis.call('ZADD', key('due', run.queue), now + move.delay_ms, id)
end

function moves.parked()
  if redis.call('EXISTS', key('inbox', id)) == 1 then return make_ready(id) end -- This very commit made it an offer.
  set_status(id, 'waiting', move.waiting_for)
  if move.wake_after then redis.call('HSET', key('run', id), 'wake_after', move.wake_after) end
  if move.until_ms then redis.call('ZADD', key('due', run.queue), move.until_ms, id) end
end

-- A parent of many children is woken only when as many have ended as it has asked for.
-- A flow is woken at once if its money has run out. If it has ended, it gets the news when it is resumed.
local function tell_parent(parent, ending)
  local news = { kind = 'child_ended', child_id = id, ending = ending, principal = 'fleet' }
  news.totals = run.step and retire_item(id, run)
  local status, wake_after = unpack(redis.call('HMGET', key('run', parent), 'status', 'wake_after'))
  local is_urgent = run.step and ending.budget_of and ending.budget_of ~= 'run:' .. id
  if tonumber(wake_after or 1) > 1 and not is_urgent then
    redis.call('HINCRBY', key('run', parent), 'wake_after', -1)
  elseif not (run.step and FINISHED[status]) then
    return put_in_inbox(parent, cjson.encode(news))
  end
  redis.call('RPUSH', key('inbox', parent), cjson.encode(news))
end

function moves.ended()
  set_status(id, move.status)
  announce(key('ending', id), last_position)
  if not run.parent_id then count(1, 'ended', move.status) end
  effects.stop_children(move) -- It has some left only if it was ended by a worker that could not read it.
  for holder in pairs(read_hash(key('places', id))) do leave_place(id, holder) end
  if run.short_in then leave_budget_line(id, run.short_in) end
  local ending = cjson.decode(args.entries[#args.entries])
  if run.starts_at then -- It was cancelled before its time, so no chat waits for it.
    forget_timer(id, run)
    redis.call('HDEL', key('run', id), 'deliver')
  elseif not run.parent_id then
    report_ending(run, ending)
  end
  if run.parent_id then
    tell_parent(run.parent_id, ending)
  elseif not conversation then
    note_finished(id, now, move.keep_ms and now + move.keep_ms)
  elseif redis.call('LREM', key('backlog', conversation), 1, id) == 0 then
    pass_turn(conversation, move.keep_conversation_ms)
  end
end

local position = add_entries(id, args.position, staged.entries, staged.at)
for _, op in ipairs(staged.effects) do effects[op.op](op) end
if not is_outdated then
  store_bodies(id, args.bodies)
  share(id, args.shared)
  if args.consumed > 0 then redis.call('LTRIM', key('inbox', id), args.consumed, -1) end
  position = add_entries(id, position, args.entries, at)
  for _, op in ipairs(args.effects) do effects[op.op](op) end
end
move = not is_outdated and move
if move then
  disown(id)
  unqueue(id, run.queue)
end
set_position(id, position, 'commit', args.id, 'committed_at', at)
if move then moves[move.to]() end
return done(is_outdated and 'outdated' or 'ok', at)
