-- The daily accounts that a run's spend counts for.

--include runs/_tenants.lua

-- Maps each account to its kind and name. A child's spend counts for its own agent, and for those of its ancestors.
-- `members` are the run and its ancestors.
local function daily_accounts(members, principal)
  local accounts = { fleet = { kind = 'fleet', name = '' } }
  accounts['user:' .. principal] = { kind = 'user', name = principal }
  local tenant = tenant_of(principal)
  if tenant then accounts['tenant:' .. tenant] = { kind = 'tenant', name = tenant } end
  for _, member in ipairs(members) do
    local agent = redis.call('HGET', key('run', member), 'agent') or ''
    accounts['agent:' .. agent] = { kind = 'agent', name = agent }
  end
  return accounts
end
