-- This file comes before every script. The arguments arrive as one JSON object, whose fields are declared by the
-- script's class in `scripts.py` beside it. The reply is one JSON object with a status word. Bytes travel beside both.
--
-- Every script must leave these true:
--   * An unfinished run is held by a worker, or is due or ready on its queue, or is parked until news comes,
--     or stands in the line of a tenant whose places are all taken.
--   * A run has a `token` exactly while a worker holds it.
--   * A parked run has an empty inbox, unless it has yet to start, stands in that line, or waits for more of its
--     children to end.
-- A script checks everything before its first write, because Redis does not roll back. And it does no harm when it is
-- sent twice, because a call whose reply was lost is sent again.

local args = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local DAY_MS = 86400000
local today = math.floor(now / DAY_MS)
local FINISHED = { succeeded = true, failed = true, cancelled = true }
local hints = {} -- The caller sends one Celery message for each of these.

local function key(name, ...)
  return args.ns .. ':' .. string.format(layout[name], ...)
end

local function reply(status, fields, blob)
  fields = fields or {}
  fields.status, fields.now, fields.hints = status, now, hints
  return blob and { cjson.encode(fields), blob } or cjson.encode(fields)
end

local function read_hash(name)
  local flat, hash = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do hash[flat[i]] = flat[i + 1] end
  return hash
end

local function write_hash(name, hash)
  local flat = {}
  for field, value in pairs(hash) do
    flat[#flat + 1], flat[#flat + 2] = field, value
    if #flat == 1000 then -- Lua cannot pass many more arguments at once.
      redis.call('HSET', name, unpack(flat))
      flat = {}
    end
  end
  if #flat > 0 then redis.call('HSET', name, unpack(flat)) end
end

-- Nothing depends on a message. So if the user has lost its channels, that must not stop a script halfway.
-- It returns false if Redis says that no one listens.
local function announce(channel, message) return redis.pcall('PUBLISH', channel, message) ~= 0 end
