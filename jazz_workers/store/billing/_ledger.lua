-- The spend of the fleet and of each tenant, by day.

--include billing/_months.lua
--include metrics/_counters.lua

local function keep_for(name, days) redis.call('PEXPIREAT', name, (today + days) * DAY_MS, 'NX') end

-- The amounts are strings, which Redis adds exactly.
local function add_to_ledger(ledger, agent, model, amounts)
  local row = cjson.encode({ agent, model })
  for name, amount in pairs(amounts) do
    if amount ~= '0' then redis.call('HINCRBY', ledger, name .. ' ' .. row, amount) end
  end
  keep_for(ledger, 400)
end

local function enter_in_ledger(agent, model, amounts, accounts, tenant)
  add_to_ledger(key('ledger', today), agent, model, amounts)
  count(amounts.cost_nanousd, 'cost', model)
  for account in pairs(accounts) do redis.call('HINCRBY', key('spent', today), account, amounts.cost_nanousd) end
  keep_for(key('spent', today), 2)
  if not tenant then return end
  add_to_ledger(key('tenant_ledger', tenant, today), agent, model, amounts)
  spend_this_month(tenant, amounts.cost_nanousd)
  redis.call('SADD', key('spenders', today), tenant)
  keep_for(key('spenders', today), 400)
end
