-- Waiting in line for a permit or for money. The run at the front gets an offer when there may be room for it.
-- An offer lapses, so that a run which no worker can take does not hold up those behind it.

--include admission/_rounds.lua
--include runs/_inbox.lua
--include runs/_tenants.lua

local OFFER_MS = 5000
local OFFERED = '{"kind":"nudged"}' -- This is the entry `Offered` as it is stored.

local function tell_of_offer(id)
  if redis.call('LINDEX', key('inbox', id), -1) ~= OFFERED then put_in_inbox(id, OFFERED) end
end

local function is_held_back(id)
  local tenant = tenant_of(redis.call('HGET', key('run', id), 'principal'))
  return tenant and redis.call('ZSCORE', key('tenant_line', tenant), id)
end

-- Returns false if the run's tenant has no place for it. It must then leave the line, and joins it again when it runs.
local function offer(name, holder)
  local id = holder:match('^[^/]+')
  if redis.call('ZADD', key('offers'), 'NX', now + OFFER_MS, name .. '|' .. holder) == 0 then return true end
  tell_of_offer(id)
  if not is_held_back(id) then return true end
  redis.call('ZREM', key('offers'), name .. '|' .. holder)
  return false
end

-- Principals take turns, and all those of one tenant count as one. A tenant's urgent runs do not pass other tenants':
-- they have a turn of their own beside those.
local function join_line(line, id, holder)
  local interactive, principal = unpack(redis.call('HMGET', key('run', id), 'interactive', 'principal'))
  if not tenant_of(principal) then return join_rounds(line, holder, principal, interactive == '1') end
  join_rounds(line, holder, party_of(principal) .. (interactive == '1' and 'urgent' or ''))
end
