-- The children of a flow. A map creates all of its own at once, and each that ends lets the next one start, so the flow
-- itself is not woken for that.

--include runs/_queue.lua

local TOTALS = {
  'agent', 'name', 'created_at', 'updated_at', 'iterations', 'recoveries', 'cost_nanousd', 'own_cost_nanousd',
  'unpriced', 'estimated', 'prompt_tokens', 'completion_tokens', 'cached_tokens', 'queue',
}

-- Make a child ready, unless as many of its map are running as may.
local function admit_child(id)
  local parent, step, item, concurrency =
    unpack(redis.call('HMGET', key('run', id), 'parent_id', 'step', 'item', 'concurrency'))
  if concurrency and redis.call('SCARD', key('window', parent, step)) >= tonumber(concurrency) then
    redis.call('ZADD', key('outside_window', parent, step), item, id)
    return set_status(id, 'waiting', 'limit')
  end
  if concurrency then redis.call('SADD', key('window', parent, step), id) end
  make_ready(id)
end

-- Give an ended child's place to the next. Returns the fields from which the flow makes the child's summary.
local function retire_item(id, run)
  local window, outside = key('window', run.parent_id, run.step), key('outside_window', run.parent_id, run.step)
  redis.call('ZREM', outside, id)
  local heir = redis.call('SREM', window, id) == 1 and redis.call('ZPOPMIN', outside)[1]
  if heir then
    redis.call('SADD', window, heir)
    if redis.call('HGET', key('run', heir), 'status') == 'waiting' then make_ready(heir) end
  end
  if redis.call('EXISTS', key('run', run.parent_id)) == 1 then
    redis.call('HINCRBY', key('run', run.parent_id), 'items_ended', 1)
  end
  local totals = {}
  for place, value in ipairs(redis.call('HMGET', key('run', id), unpack(TOTALS))) do
    totals[TOTALS[place]] = value or nil
  end
  return totals
end
