-- A reservation is held in the name of its run, which makes one model call at a time, and only while a worker holds
-- that run. Runs that are short of money only because of other runs' reservations stand in a line.

--include admission/_line.lua
--include admission/_rounds.lua

-- Only the first in line gets an offer, and it passes one on to the next as it leaves the line.
local function offer_money(account)
  while true do
    local first = redis.call('ZRANGE', key('budget_line', account), 0, 0)[1]
    if not first or offer('budget:' .. account, first) then return end
    redis.call('HDEL', key('run', first), 'short_in')
    leave_line(key('budget_line', account), first)
  end
end

local function leave_budget_line(id, account)
  redis.call('HDEL', key('run', id), 'short_in')
  leave_line(key('budget_line', account), id)
  redis.call('ZREM', key('offers'), 'budget:' .. account .. '|' .. id)
  offer_money(account)
end

local function unreserve(id)
  local accounts = redis.call('HGET', key('run', id), 'reserved_in')
  if not accounts then return end
  redis.call('HDEL', key('run', id), 'reserved_in')
  for _, account in ipairs(cjson.decode(accounts)) do
    redis.call('HDEL', key('reserved', account), id)
    offer_money(account)
  end
end
