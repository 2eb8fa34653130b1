#!lua flags=allow-oom
-- Wake the runs whose time has come, send lost hints again, and close the approvals and offers that have lapsed.
-- An item that raises an error is set aside for a minute, and then tried again.

--include admission/_permits.lua
--include admission/_reservations.lua
--include approvals/_approvals.lua
--include runs/_queue.lua
--include schedules/_timers.lua
--include workers/_errors.lua
--include workers/_pacing.lua

local SET_ASIDE_MS = 60000
local schedules, has_more, was_needed = {}, false, false

local function up_to(index, score, limit)
  return redis.call('ZRANGE', index, '-inf', score, 'BYSCORE', 'LIMIT', 0, limit)
end

-- Act on each member of an index whose time has come.
local function for_each_due(index, limit, action)
  try(index, function()
    local members = up_to(index, now, limit)
    has_more = has_more or #members == limit
    for _, member in ipairs(members) do
      if not try(index .. ' ' .. member, action, member) then redis.call('ZADD', index, now + SET_ASIDE_MS, member) end
    end
  end)
end

-- After the clock was set back, an index holds times that lie further ahead than any could. They begin again.
local function pull_back(index, latest)
  for _, member in ipairs(redis.call('ZRANGE', index, '(' .. latest, '+inf', 'BYSCORE', 'LIMIT', 0, args.batch)) do
    redis.call('ZADD', index, latest, member)
  end
end

local function hint_again(id, queue)
  if redis.call('EXISTS', key('run', id)) == 0 then return unqueue(id, queue) end
  if not try('run ' .. id, make_ready, id) then
    unqueue(id, queue)
    redis.call('ZADD', key('due', queue), now + SET_ASIDE_MS, id)
  end
end

local function replace_lost_hints(queue)
  local ready, picked, lost_before = key('ready', queue), key('picked', queue), now - args.lost_after_ms
  if redis.call('EXISTS', ready) == 0 then return end
  pull_back(ready, now)
  pull_back(picked, now)
  -- A queue never gets more hints than it has ready runs, so a backlog does not multiply them. It does not matter
  -- whose hint is missing, since any hint leads to the run whose turn it is.
  local hinted = redis.call('LLEN', key('urgent_hints', queue)) + redis.call('LLEN', key('normal_hints', queue))
  local missing = math.min(redis.call('ZCARD', ready) - redis.call('ZCARD', picked) - hinted, args.batch)
  if missing > 0 then
    for _, id in ipairs(up_to(ready, lost_before, missing)) do hint_again(id, queue) end
  end
  for _, id in ipairs(up_to(picked, lost_before, args.batch)) do
    redis.call('ZREM', picked, id)
    if redis.call('ZSCORE', ready, id) then hint_again(id, queue) end
  end
end

local function start_due(id, queue)
  local schedule = id:match('^schedule:(.*)')
  if schedule and redis.call('EXISTS', key('schedule', schedule)) == 1 then
    -- The sweeper works out its next time, and fires it. If it dies first, another gets it in a moment.
    redis.call('ZADD', key('due', queue), now + args.lost_after_ms, id)
    schedules[#schedules + 1] = schedule
  elseif redis.call('EXISTS', key('run', id)) == 1 then
    wake(id)
  else
    unqueue(id, queue)
  end
end

-- The offer is still in the run's inbox, so when a worker does take the run, it joins the line again.
local function withdraw_offer(lapsed)
  local name, holder = lapsed:match('^(.*)|([^|]*)$')
  local account = name:match('^budget:(.*)')
  if account then leave_budget_line(holder, account) else vacate(name, holder) end
end

for _, queue in ipairs(args.queues) do
  was_needed = is_due_again(key('swept', queue)) or was_needed
  try('queue ' .. queue, replace_lost_hints, queue)
  for_each_due(key('due', queue), args.batch, function(id) start_due(id, queue) end)
end
for_each_due(key('approvals'), args.batch, function(approval) close_approval(approval, 'expired', 'fleet') end)
for_each_due(key('approval_reminders'), args.batch, remind_of_approval)
try(key('offers'), pull_back, key('offers'), now + SET_ASIDE_MS)
for_each_due(key('offers'), args.batch, withdraw_offer)
return reply('ok', { schedules = schedules, errors = errors, has_more = has_more, was_needed = was_needed })
