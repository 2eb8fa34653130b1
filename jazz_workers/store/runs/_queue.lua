-- A run's status, and its place in the due index of its queue.

--include admission/_rounds.lua
--include runs/_status_index.lua
--include runs/_tenants.lua
--include runs/_fair_order.lua

local function record_status(id, status, waiting_for)
  local before, parent, principal = unpack(redis.call('HMGET', key('run', id), 'status', 'parent_id', 'principal'))
  if not parent then
    if before then unindex_root(id, principal, before) end
    index_root(id, principal, status)
  end
  redis.call('HSET', key('run', id), 'status', status, 'updated_at', now)
  redis.call('HDEL', key('run', id), 'waiting_for', 'wake_after')
  if waiting_for then redis.call('HSET', key('run', id), 'waiting_for', waiting_for) end
  return tenant_of(principal)
end

-- Let a worker claim the run. The script's caller sends the hint. If it dies first, a sweep sends another.
local function enqueue(id)
  local queue, urgent, parent, root, principal =
    unpack(redis.call('HMGET', key('run', id), 'queue', 'urgent', 'parent_id', 'root_id', 'principal'))
  if redis.call('ZADD', key('ready', queue), now, id) == 1 then redis.call('HSET', key('run', id), 'queued_at', now) end
  await_turn(id, queue, principal, urgent == '1')
  redis.call('SADD', key('queues'), queue)
  local tenant = record_status(id, 'queued')
  if tenant then leave_line(key('tenant_line', tenant), id) end
  hints[#hints + 1] = { id, queue, urgent == '1', parent or cjson.null, parent and root or cjson.null }
end

-- A tenant's cap counts its queued and running runs. One that waits for a person or a child leaves its place, and
-- so does one that a worker has refused.
local function has_place(tenant)
  local cap = redis.call('HGET', key('tenant_budget', tenant), 'runs')
  return not cap or redis.call('SCARD', key('tenant_active', tenant)) < tonumber(cap)
end

-- Give a free place to the first that the cap holds back. Returns whether there were both.
local function fill_place(tenant)
  local line = key('tenant_line', tenant)
  while has_place(tenant) do
    local first = redis.call('ZRANGE', line, 0, 0)[1]
    if not first then return false end
    if redis.call('HEXISTS', key('run', first), 'status') == 1 then
      redis.call('SADD', key('tenant_active', tenant), first)
      enqueue(first)
      return true
    end
    leave_line(line, first) -- Someone has deleted it by hand.
  end
  return false
end

local function set_status(id, status, waiting_for)
  local tenant = record_status(id, status, waiting_for)
  if not tenant or status == 'running' then return end
  leave_line(key('tenant_line', tenant), id)
  if redis.call('SREM', key('tenant_active', tenant), id) == 1 then fill_place(tenant) end
end

-- Enqueue the run, or if its tenant has no place for it, put it in that tenant's line. One that only has to end needs
-- no place. A flow that is stopping still has the steps of its `finally` blocks to take, until it halts.
local function make_ready(id)
  local queue, urgent, principal, stopping, has_steps, halting = unpack(
    redis.call('HMGET', key('run', id), 'queue', 'urgent', 'principal', 'stopping', 'has_steps', 'halting')
  )
  local tenant = tenant_of(principal)
  redis.call('ZREM', key('due', queue), id)
  if not tenant or (stopping and (halting or not has_steps)) then return enqueue(id) end
  if has_place(tenant) or redis.call('SISMEMBER', key('tenant_active', tenant), id) == 1 then
    redis.call('SADD', key('tenant_active', tenant), id)
    return enqueue(id)
  end
  join_rounds(key('tenant_line', tenant), id, urgent == '1' and principal .. '~urgent' or principal)
  record_status(id, 'waiting', 'limit')
end

local function unqueue(id, queue)
  redis.call('ZREM', key('due', queue), id)
  if redis.call('ZREM', key('ready', queue), id) == 0 then return end
  if redis.call('EXISTS', key('ready', queue)) == 0 then
    -- No run is ready, so what is left in Celery's lists is stale. A queue that falls out of use leaves no key.
    redis.call('DEL', key('urgent_hints', queue), key('normal_hints', queue))
    redis.call('SREM', key('queues'), queue)
    forget_turns(queue)
  elseif redis.call('ZREM', key('picked', queue), id) == 0 then
    local principal = redis.pcall('HGET', key('run', id), 'principal') -- The run may be gone, or damaged.
    if type(principal) == 'string' then give_up_turn(id, queue, principal) end
  end
end
