-- The hash of the conversation `plan:runs` must not have the key of the turns of `plan`. So the hash of a conversation
-- with such a name has a `#` after it, which no name has. One that format 1 has made stays until its key is needed.

local SUFFIXES = { ':runs', ':backlog' }

local function is_hash(name) return redis.call('TYPE', name).ok == 'hash' end

local function record_of(conversation)
  local name = key('conversation', conversation)
  for _, suffix in ipairs(SUFFIXES) do
    if conversation:sub(-#suffix) == suffix and not is_hash(name) then return name .. '#' end
  end
  return name
end

-- Call this before writing to a conversation's lists.
local function claim_keys(conversation)
  for _, name in ipairs({ key('turns', conversation), key('backlog', conversation) }) do
    if is_hash(name) then redis.call('RENAME', name, name .. '#') end
  end
end

-- A conversation is listed for the fleet, for its tenant, and for the principal whose own it is.
local function indexes_of(conversation)
  local indexes = { key('recent_conversations') }
  for stop in conversation:gmatch('()~') do
    indexes[#indexes + 1] = key('conversations_of', conversation:sub(1, stop - 1))
  end
  return indexes
end

local function note_use(conversation)
  for _, index in ipairs(indexes_of(conversation)) do redis.call('ZADD', index, now, conversation) end
end
