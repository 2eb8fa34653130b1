-- The indexes of roots by status: the fleet's, and each tenant's.

--include runs/_tenants.lua

local function index_root(id, principal, status)
  redis.call('ZADD', key('runs_by_status', status), 0, id)
  if tenant_of(principal) then redis.call('ZADD', key('tenant_runs', tenant_of(principal), status), 0, id) end
end

local function unindex_root(id, principal, status)
  redis.call('ZREM', key('runs_by_status', status), id)
  if tenant_of(principal) then redis.call('ZREM', key('tenant_runs', tenant_of(principal), status), id) end
end
