-- A tenant's spend in the present month of UTC. Lua has no calendar here.

-- Counts months from March 2000. With years that begin in March, the leap day is a year's last. It holds until 2100.
local function month_of(day)
  local quarter_days = 4 * (day - 11017) + 3
  local year = math.floor(quarter_days / 1461)
  local day_of_year = math.floor(quarter_days % 1461 / 4)
  return 12 * year + math.floor((5 * day_of_year + 2) / 153)
end

local function spent_this_month(tenant) return redis.call('HGET', key('spent_in_month', month_of(today)), tenant) end

local function spend_this_month(tenant, nanousd)
  local name = key('spent_in_month', month_of(today))
  redis.call('HINCRBY', name, tenant, nanousd)
  redis.call('PEXPIRE', name, 62 * DAY_MS, 'NX')
end
