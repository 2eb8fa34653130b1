-- Appending to a journal.

-- Returns the journal's new length, which the caller must pass to `set_position`.
local function add_entries(id, position, entries, at)
  local journal = key('journal', id)
  for _, entry in ipairs(entries) do
    position = position + 1
    redis.call('XADD', journal, position .. '-0', 'at', at, 'entry', entry)
  end
  return position
end

-- The further arguments are other fields of the run's hash, each followed by its value.
local function set_position(id, position, ...)
  redis.call('HSET', key('run', id), 'position', position, 'updated_at', now, ...)
  announce(key('live', id), position)
end

local function append(id, position, entries, at) set_position(id, add_entries(id, position, entries, at)) end
