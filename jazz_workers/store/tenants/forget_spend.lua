#!lua flags=allow-oom
-- Delete a tenant's budgets and its share of the ledger. The fleet's totals name no one, and stay.

--include billing/_months.lua

local tenant = args.tenant
redis.call('DEL', key('tenant_budget', tenant))
for day = today - args.kept_days, today do
  redis.call('UNLINK', key('tenant_ledger', tenant, day))
  redis.call('SREM', key('spenders', day), tenant)
end
for day = today - 1, today do redis.call('HDEL', key('spent', day), 'tenant:' .. tenant) end
for month = month_of(today) - 3, month_of(today) do redis.call('HDEL', key('spent_in_month', month), tenant) end
return reply('ok')
