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

local function offer(name, holder)
  if redis.call('ZADD', key('offers'), 'NX', now + OFFER_MS, name .. '|' .. holder) == 1 then
    tell_of_offer(holder:match('^[^/]+'))
  end
end

-- Principals take turns, and all those of one tenant count as one.
local function join_line(line, id, holder)
  local interactive, principal = unpack(redis.call('HMGET', key('run', id), 'interactive', 'principal'))
  join_rounds(line, holder, party_of(principal), interactive == '1')
end
