-- The budgets that apply to a run, and what is left of them.

--include billing/_accounts.lua
--include billing/_months.lua
--include runs/_family.lua
--include runs/_tenants.lua

-- Returns every budget that a run's spend counts against, with what is left of it. `daily` maps accounts to nanousd,
-- and `each` maps a kind of account to the daily budget of those that have none of their own.
local function budgets_of(id, daily, each)
  local budgets = {}
  local function add(kind, name, unit, limit, used)
    if not limit then return end
    local account = kind == 'fleet' and kind or kind .. ':' .. name
    budgets[#budgets + 1] =
      { kind = kind, name = name, account = account, unit = unit, limit = limit, left = limit - (used or 0) }
  end

  local members = lineage(id)
  for _, member in ipairs(members) do
    local run = read_hash(key('run', member))
    add('run', member, 'cost', run.max_cost_nanousd, run.cost_nanousd)
    add('run', member, 'tokens', run.max_tokens, (run.prompt_tokens or 0) + (run.completion_tokens or 0))
  end
  local principal = redis.call('HGET', key('run', id), 'principal')
  local tenant = tenant_of(principal)
  local of_tenant = tenant and read_hash(key('tenant_budget', tenant)) or {}
  if of_tenant.month then add('month', tenant, 'cost', of_tenant.month, spent_this_month(tenant)) end
  for account, owner in pairs(daily_accounts(members, principal)) do
    local limit = (owner.kind == 'tenant' and of_tenant.day) or daily[account] or each[owner.kind]
    if limit then add(owner.kind, owner.name, 'cost', limit, redis.call('HGET', key('spent', today), account)) end
  end
  local limit, spent = unpack(redis.call('HMGET', key('allowance', principal), 'limit', 'spent'))
  if limit and spent then
    add('allowance', principal, 'cost', limit, spent)
  elseif limit then
    add('user', principal, 'cost', limit, redis.call('HGET', key('spent', today), 'user:' .. principal))
  end
  return budgets
end

-- Returns what is left of a budget once the calls in flight have been paid for.
local function unreserved(budget)
  local left = budget.left
  for _, reservation in ipairs(redis.call('HVALS', key('reserved', budget.account))) do
    left = left - cjson.decode(reservation)[budget.unit]
  end
  return left
end
