#!lua flags=allow-oom
-- Take a model attempt's permit and its reservation in every budget that applies: both, or neither.
-- `runtime/model_admission.py` has the rules.

--include admission/_budgets.lua
--include admission/_line.lua
--include admission/_permits.lua
--include admission/_reservations.lua

local id, input, output = args.run, args.input, args.output
local holder = id .. '/model'
if redis.call('HGET', key('run', id), 'token') ~= args.token then return reply('fenced') end
unreserve(id) -- A resend, or an admission whose start was never recorded, has left a reservation.

local budgets = budgets_of(id, args.daily, args.each)

-- Returns how many tokens of output `left` pays for, after the input.
local function fitting(budget, left)
  left = left - input[budget.unit]
  if budget.unit == 'tokens' or left < 0 then return left end
  return output.price == 0 and math.huge or math.floor(left / output.price)
end

local short_in = redis.call('HGET', key('run', id), 'short_in')
local its_turn = short_in and redis.call('ZRANK', key('budget_line', short_in), id) == 0

local function wait_for_money(account)
  if short_in and short_in ~= account then leave_budget_line(id, short_in) end
  redis.call('HSET', key('run', id), 'short_in', account)
  redis.call('ZREM', key('offers'), 'budget:' .. account .. '|' .. id)
  join_line(key('budget_line', account), id, id)
  leave_place(id, holder)
  return reply('wait', { ahead = redis.call('ZRANK', key('budget_line', account), id) })
end

local function turn_away(status, fields)
  if short_in then leave_budget_line(id, short_in) end
  leave_place(id, holder)
  return reply(status, fields)
end

-- First, how long a reply could this run afford if no other call were in flight?
local alone = output.max
for _, budget in ipairs(budgets) do
  if budget.unit == 'cost' and not output.price then return turn_away('unpriced') end
  alone = math.min(alone, fitting(budget, budget.left))
  if alone < math.min(output.min, output.max) then
    local limit = ('%d'):format(budget.limit)
    local exceeded = { kind = budget.kind, name = budget.name, unit = budget.unit, limit = limit }
    return turn_away('exceeded', { budget = exceeded })
  end
end

local paused_ms = redis.call('PTTL', key('pause', args.model))
if paused_ms > 0 then return turn_away('wait', { until_ms = now + paused_ms }) end

-- Then, how much of that do the reservations of the other calls leave?
local granted = alone
for _, budget in ipairs(budgets) do
  local free = fitting(budget, unreserved(budget))
  granted = math.min(granted, free, math.max(output.ample, math.floor(free * output.share)))
  if granted < math.min(alone, output.ample) then return wait_for_money(budget.account) end
  if not its_turn and redis.call('EXISTS', key('budget_line', budget.account)) == 1 then
    local answer = wait_for_money(budget.account)
    -- An interactive run goes to the front of the line, where nothing else would give it an offer.
    if redis.call('ZRANK', key('budget_line', budget.account), id) == 0 then offer_money(budget.account) end
    return answer
  end
end

if short_in then leave_budget_line(id, short_in) end
if args.size then
  local taken, ahead = take_permit(id, holder, 'model:' .. args.model, args.size)
  if not taken then return reply('wait', { ahead = ahead }) end
end
if #budgets == 0 then return reply('admitted') end

local accounts, used = {}, {}
local cost = input.cost + math.ceil(granted * (output.price or 0))
local reservation = cjson.encode({ cost = cost, tokens = input.tokens + granted })
for _, budget in ipairs(budgets) do
  accounts[#accounts + 1] = budget.account
  if budget.kind == 'run' then
    used[budget.unit] = math.max(used[budget.unit] or 0, 1 - (budget.left - input[budget.unit]) / budget.limit)
  end
  redis.call('HSET', key('reserved', budget.account), id, reservation)
end
redis.call('HSET', key('run', id), 'reserved_in', cjson.encode(accounts))
return reply('admitted', { output_tokens = granted, used = used })
