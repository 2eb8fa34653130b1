-- A line in which parties take turns. A score is a round. A holder joins the round after its party's last, or else the
-- one after the front's. Runs that a person is waiting for have scores below zero, and so pass all the others.

local function join_rounds(line, holder, party, is_interactive)
  if redis.call('ZSCORE', line, holder) then return end
  local low, high = 0, '+inf'
  if is_interactive then low, high = -1e12, '(0' end

  local front = redis.call('ZRANGE', line, low, high, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  if not front then return redis.call('ZADD', line, low + 1, holder) end
  local whose = low .. ' ' .. party
  local previous = redis.call('HGET', key('line_ends', line), whose)
  local round = previous and redis.call('ZSCORE', line, previous) or front
  redis.call('ZADD', line, round + 1, holder)
  redis.call('HSET', key('line_ends', line), whose, holder)
end

local function leave_line(line, holder)
  if redis.call('ZREM', line, holder) == 1 and redis.call('EXISTS', line) == 0 then
    redis.call('DEL', key('line_ends', line))
  end
end
