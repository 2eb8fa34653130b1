#!lua flags=no-writes
-- Look at the next roots of these statuses, newest first, and list those whose fields are as wanted. All the indexes
-- are read at one moment: read one by one, they could miss a run that moves between them.

--include runs/_tenants.lua

local ids, is_status_wanted = args.among or {}, {}
for _, status in ipairs(args.statuses) do
  is_status_wanted[status] = true
  local index = args.tenant and key('tenant_runs', args.tenant, status) or key('runs_by_status', status)
  local newest, oldest = '(' .. args.before, '[' .. args.not_before
  if not args.among then
    for _, id in ipairs(redis.call('ZRANGE', index, newest, oldest, 'BYLEX', 'REV', 'LIMIT', 0, args.batch)) do
      ids[#ids + 1] = id
    end
  end
end
table.sort(ids, function(one, other) return one > other end)

local function has_labels(labels)
  local own = cjson.decode(labels or '{}')
  for name, value in pairs(args.labels) do
    if own[name] ~= value then return false end
  end
  return true
end

local function is_wanted(id)
  local status, created_at, agent, principal, labels =
    unpack(redis.call('HMGET', key('run', id), 'status', 'created_at', 'agent', 'principal', 'labels'))
  return is_status_wanted[status] -- One that has expired has none.
    and tonumber(created_at) >= args.since
    and tonumber(created_at) < args.until_ms
    and (not args.agent or agent:lower() == args.agent)
    and (not args.principal or principal == args.principal)
    and (not args.tenant or tenant_of(principal) == args.tenant)
    and has_labels(labels)
end

local found, looked_at = {}, math.min(#ids, args.batch)
for place = 1, looked_at do
  if is_wanted(ids[place]) then found[#found + 1] = ids[place] end
end
return reply('ok', { ids = found, last = looked_at == args.batch and ids[looked_at] or nil })
