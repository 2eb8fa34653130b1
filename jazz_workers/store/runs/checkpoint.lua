#!lua flags=allow-oom
-- Put packed pages in the place of a journal's stream, and store snapshots. The journal says the same afterwards.
-- Only the writer of the last commit may do it, since only that one knows what the stream holds.

--include runs/_conversation_keys.lua

local id = args.run
local run = read_hash(key('run', id))
if run.commit ~= args.commit or run.leaving then return reply('outdated') end

local packed_through = tonumber((run.pages or ''):match('%d+$') or run.archived_through or 0)
if #args.pages > 0 and packed_through == args.after then
  for _, page in ipairs(args.pages) do
    redis.call('RPUSH', key('pages', id), ARGV[page.blob])
    run.pages = (run.pages and run.pages .. ' ' or '') .. page.last
  end
  redis.call('HSET', key('run', id), 'pages', run.pages)
  redis.call('DEL', key('journal', id))
end

if args.snapshot then redis.call('SET', key('snapshot', id), ARGV[args.snapshot]) end
-- A snapshot that was begun before a turn was deleted would bring that turn's words back.
local conversation = args.past and run.conversation_id
if conversation and tonumber(redis.call('HGET', record_of(conversation), 'deletions') or 0) == args.deletions then
  redis.call('SET', key('past', conversation), ARGV[args.past])
end

-- Redis keeps a hash in its compact encoding only until it has once held a long value, so we write it afresh.
if FINISHED[run.status] and run.format ~= '1' then
  run.commit, run.committed_at, run.queued_at, run.urgent = nil
  redis.call('DEL', key('run', id))
  write_hash(key('run', id), run)
end
return reply('ok')
