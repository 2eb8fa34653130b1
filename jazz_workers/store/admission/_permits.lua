-- Concurrency limits, as fair semaphores. A permit has a named holder, and goes to the front of the line.
-- A holder's place is its permit or its position in a line.

--include admission/_line.lua
--include admission/_rounds.lua

local function free_permits(limit)
  return tonumber(redis.call('HGET', key('limits'), limit) or 0) - redis.call('SCARD', key('permits', limit))
end

local function offer_permits(limit)
  local line, free = key('line', limit), free_permits(limit)
  local has_moved = free > 0
  while has_moved do
    has_moved = false
    for _, holder in ipairs(redis.call('ZRANGE', line, 0, free - 1)) do
      if not offer(limit, holder) then
        leave_line(line, holder)
        has_moved = true
      end
    end
  end
  if redis.call('EXISTS', key('permits', limit), line) == 0 then redis.call('HDEL', key('limits'), limit) end
end

local function vacate(limit, holder)
  redis.call('SREM', key('permits', limit), holder)
  leave_line(key('line', limit), holder)
  redis.call('ZREM', key('offers'), limit .. '|' .. holder)
  offer_permits(limit)
end

local function leave_place(id, holder)
  local limit = redis.call('HGET', key('places', id), holder)
  if not limit then return end
  redis.call('HDEL', key('places', id), holder)
  vacate(limit, holder)
end

-- Returns whether the holder has a permit. If it has not, it stands in the line, and how many are before it.
local function take_permit(id, holder, limit, size)
  if redis.call('HGET', key('places', id), holder) ~= limit then leave_place(id, holder) end
  if redis.call('SISMEMBER', key('permits', limit), holder) == 1 then return true end
  redis.call('HSET', key('limits'), limit, size)
  redis.call('HSET', key('places', id), holder, limit)
  join_line(key('line', limit), id, holder)
  redis.call('ZREM', key('offers'), limit .. '|' .. holder)
  local ahead = redis.call('ZRANK', key('line', limit), holder)
  local taken = ahead < free_permits(limit)
  if taken then
    leave_line(key('line', limit), holder)
    redis.call('SADD', key('permits', limit), holder)
  end
  offer_permits(limit) -- The limit may have been raised.
  return taken, ahead
end
