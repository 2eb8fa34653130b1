#!lua flags=allow-oom
-- Become the one writer of a ready run.

--include runs/_queue.lua

local run = read_hash(key('run', args.run))
if run.token == args.token then return reply('claimed') end -- This is a resend.
if not run.queue or not redis.call('ZSCORE', key('ready', run.queue), args.run) then return reply('not_ready') end
if not redis.call('ZSCORE', key('workers'), args.worker) then return reply('dead') end
if tonumber(run.format) > args.format then return reply('newer') end

local function is_suspect(id)
  return tonumber(redis.call('HGET', key('run', id), 'deaths') or 0) >= args.suspect_after
end

unqueue(args.run, run.queue)

-- One suspect at a time: when this worker dies, there is then no doubt which of them to blame.
if is_suspect(args.run) then
  local other = redis.call('HGET', key('worker', args.worker), 'suspect')
  if other and redis.call('HEXISTS', key('held', args.worker), other) == 1 and is_suspect(other) then
    redis.call('ZADD', key('due', run.queue), now + args.suspect_wait_ms, args.run)
    return reply('deferred')
  end
  redis.call('HSET', key('worker', args.worker), 'suspect', args.run)
end

local name = redis.call('HGET', key('worker', args.worker), 'name') or args.worker
redis.call('HSET', key('run', args.run), 'owner', args.worker, 'token', args.token, 'worker', name)
redis.call('HDEL', key('run', args.run), 'commit', 'refused_since')
redis.call('HSET', key('held', args.worker), args.run, args.token)
redis.call('HSET', key('worker', args.worker), 'heard_at', now)
set_status(args.run, 'running')
return reply('claimed')
