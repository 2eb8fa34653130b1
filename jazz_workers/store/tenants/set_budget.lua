#!lua flags=allow-oom
-- Change some of a tenant's limits, let in the runs for which there is now a place, and describe the result.

--include billing/_months.lua
--include runs/_queue.lua

local MAX_LET_IN = 500
local tenant, budget = args.tenant, key('tenant_budget', args.tenant)
for name, limit in pairs(args.limits) do
  if limit == '' then redis.call('HDEL', budget, name) else redis.call('HSET', budget, name, limit) end
end
for _ = 1, MAX_LET_IN do
  if not fill_place(tenant) then
    return reply('ok', {
      limits = read_hash(budget),
      spent_today = redis.call('HGET', key('spent', today), 'tenant:' .. tenant) or '0',
      spent_this_month = spent_this_month(tenant) or '0',
      running = redis.call('SCARD', key('tenant_active', tenant)),
      held_back = redis.call('ZCARD', key('tenant_line', tenant)),
    })
  end
end
return reply('again')
