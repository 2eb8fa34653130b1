-- Booking spend to a run, its ancestors and the ledger.

--include admission/_reservations.lua
--include billing/_accounts.lua
--include billing/_ledger.lua
--include runs/_family.lua
--include runs/_tenants.lua

local function book(id, model, amounts)
  redis.call('HINCRBY', key('run', id), 'own_cost_nanousd', amounts.cost_nanousd)
  local members = lineage(id)
  for _, member in ipairs(members) do
    local run = key('run', member)
    if member == id or redis.call('EXISTS', run) == 1 then
      for name, amount in pairs(amounts) do
        if amount ~= '0' then redis.call('HINCRBY', run, name, amount) end
      end
    end
  end
  local agent, principal = unpack(redis.call('HMGET', key('run', id), 'agent', 'principal'))
  if redis.call('HEXISTS', key('allowance', principal), 'spent') == 1 then
    redis.call('HINCRBY', key('allowance', principal), 'spent', amounts.cost_nanousd)
  end
  enter_in_ledger(agent, model, amounts, daily_accounts(members, principal), tenant_of(principal))
end

-- The provider may bill an attempt that was lost, so its estimate is spent. This happens once, by whoever is first:
-- waiting for the run's next worker would leave the reservation in the way of others for as long as there is none.
local function book_lost_attempt(id)
  local attempt = redis.call('HGET', key('run', id), 'attempt')
  if attempt then
    attempt = cjson.decode(attempt)
    redis.call('HDEL', key('run', id), 'attempt')
    book(id, attempt.model, attempt.amounts)
  end
  unreserve(id)
end
