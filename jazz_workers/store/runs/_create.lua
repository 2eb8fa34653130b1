-- Creating a run.

--include mailbox/_run_letters.lua
--include runs/_contents.lua
--include runs/_journal.lua

local function create_run(id, fields, entries, shared)
  write_hash(key('run', id), fields)
  redis.call('HSET', key('run', id), 'created_at', now)
  redis.call('ZADD', key('runs'), 0, id)
  share(id, shared)
  append(id, 0, entries, now)
  if not fields.starts_at then report_progress(fields) end
end
