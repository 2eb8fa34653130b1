-- Removing one run from Redis.

--include runs/_status_index.lua
--include runs/_fair_order.lua

local function drop_run(id)
  -- A worker of format 1 takes a run without its principal's turn, and so can leave the line of an empty queue behind.
  local queue, principal = unpack(redis.call('HMGET', key('run', id), 'queue', 'principal'))
  if queue and redis.call('EXISTS', key('ready', queue)) == 0 then forget_turns(queue) end
  for _, name in ipairs(redis.call('HKEYS', key('run', id))) do
    local digest = name:match('^uses (.*)')
    if digest and redis.call('HINCRBY', key('shared', digest), 'runs', -1) <= 0 then
      redis.call('UNLINK', key('shared', digest))
    end
  end
  redis.call(
    'UNLINK', key('run', id), key('journal', id), key('pages', id), key('snapshot', id), key('bodies', id),
    key('inbox', id), key('posted', id), key('children', id), key('grants', id), key('judged', id), key('dropped', id),
    key('deltas', id)
  )
  redis.call('ZREM', key('runs'), id)
  redis.call('ZREM', key('expiring'), id)
  redis.call('ZREM', key('judged_runs'), id)
  redis.call('SREM', key('granted'), id)
  for status in pairs(FINISHED) do unindex_root(id, principal, status) end
end
