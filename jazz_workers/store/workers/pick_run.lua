#!lua flags=allow-oom
-- A hint has come, so a slot is free. Choose the run that gets it, which need not be the one that the hint names.
-- Each ready run has a hint, so there are enough for all. If the chosen run is not claimed, a sweep sends another.

--include runs/_fair_order.lua

local MAX_STALE = 100
local id = args.run
local queue, principal, urgent = unpack(redis.call('HMGET', key('run', id), 'queue', 'principal', 'urgent'))
local is_ours = false
for _, ours in ipairs(args.queues) do is_ours = is_ours or ours == queue end

if is_ours then
  -- An older release makes runs ready without giving them a turn, and claims them without taking it away.
  if redis.call('ZSCORE', key('ready', queue), id) and not redis.call('ZSCORE', key('picked', queue), id) then
    await_turn(id, queue, principal, urgent == '1')
  end
  for _ = 1, MAX_STALE do
    local next = next_in_turn(queue)
    if not next then break end
    if redis.call('ZSCORE', key('ready', queue), next) then
      redis.call('ZADD', key('picked', queue), now, next)
      id = next
      break
    end
  end
end
return reply('ok', { run = id, fields = read_hash(key('run', id)) })
