-- The order in which a queue's ready runs get slots. Tenants take turns, and within each its principals do. A principal
-- of no tenant has a turn beside the tenants. Each principal's urgent runs come first.
-- Whoever had nothing waiting goes to the front if the run is urgent, and otherwise to the back.

--include runs/_tenants.lua

local AHEAD = -1e13 -- It is more than any time, so the urgent keep their order below zero.

local function go_to_back(circle, member)
  local last = redis.call('ZRANGE', circle, -1, -1, 'WITHSCORES')[2]
  redis.call('ZADD', circle, math.max(last or 0, 0) + 1, member)
end

local function join_circle(circle, member, urgent)
  if redis.call('ZSCORE', circle, member) then return end
  if urgent then redis.call('ZADD', circle, AHEAD + now, member) else go_to_back(circle, member) end
end

local function take_from_circle(circle)
  local member = redis.call('ZRANGE', circle, 0, 0)[1]
  if member then go_to_back(circle, member) end
  return member
end

local function await_turn(id, queue, principal, urgent)
  local tenant = tenant_of(principal)
  redis.call('ZREM', key('picked', queue), id)
  redis.call('ZADD', key('ready_of', queue, principal), 'LT', (urgent and AHEAD or 0) + now, id)
  join_circle(key('principals', queue), party_of(principal), urgent)
  if tenant then join_circle(key('tenant_principals', tenant, queue), principal, urgent) end
end

local function give_up_turn(id, queue, principal)
  local tenant = tenant_of(principal)
  redis.call('ZREM', key('ready_of', queue, principal), id)
  if redis.call('EXISTS', key('ready_of', queue, principal)) == 1 then return end
  if tenant then
    redis.call('ZREM', key('tenant_principals', tenant, queue), principal)
    if redis.call('EXISTS', key('tenant_principals', tenant, queue)) == 1 then return end
  end
  redis.call('ZREM', key('principals', queue), party_of(principal))
end

-- Returns the run whose turn it is, if there is one.
local function next_in_turn(queue)
  local party = take_from_circle(key('principals', queue))
  if not party then return nil end
  local tenant = tenant_of(party)
  local principal = tenant and take_from_circle(key('tenant_principals', tenant, queue)) or party
  local id = redis.call('ZRANGE', key('ready_of', queue, principal), 0, 0)[1] or ''
  give_up_turn(id, queue, principal)
  return id
end

local function forget_turns(queue)
  for _, party in ipairs(redis.call('ZRANGE', key('principals', queue), 0, -1)) do
    local circle = tenant_of(party) and key('tenant_principals', tenant_of(party), queue)
    for _, principal in ipairs(circle and redis.call('ZRANGE', circle, 0, -1) or { party }) do
      redis.call('DEL', key('ready_of', queue, principal))
    end
    if circle then redis.call('DEL', circle) end
  end
  redis.call('DEL', key('principals', queue), key('picked', queue))
end
