#!lua flags=allow-oom
-- Take the permit and the reservations for one request to the judge: all, or none.
-- The judge is optional, so it joins no line.

--include admission/_budgets.lua
--include admission/_permits.lua

local id, ticket, amounts = args.run, args.ticket, args.amounts
if redis.call('HEXISTS', key('tickets', id), ticket) == 1 then return reply('open') end -- This is a resend.
if redis.call('HEXISTS', key('run', id), 'owner') == 0 then return reply('unowned') end

local most = { cost = tonumber(amounts.cost_nanousd), tokens = amounts.prompt_tokens + amounts.completion_tokens }
local accounts = {}
for _, budget in ipairs(budgets_of(id, args.daily, args.each)) do
  if budget.unit == 'cost' and amounts.unpriced == '1' then return reply('unpriced') end
  if budget.left < most[budget.unit] then return reply('exceeded') end
  if unreserved(budget) < most[budget.unit] then return reply('busy') end
  accounts[#accounts + 1] = budget.account
end
if args.limit and redis.call('EXISTS', key('pause', args.limit)) == 1 then return reply('busy') end
if args.size and not take_permit(id, ticket, 'model:' .. args.limit, args.size) then
  leave_place(id, ticket)
  return reply('busy')
end

for _, account in ipairs(accounts) do redis.call('HSET', key('reserved', account), ticket, cjson.encode(most)) end
local open = { model = args.model, amounts = amounts, accounts = accounts }
redis.call('HSET', key('tickets', id), ticket, cjson.encode(open))
return reply('open')
