#!lua flags=allow-oom
-- Remove a schedule. A workflow's history stays, and a routine leaves nothing behind.

local queue, owner, channel = unpack(redis.call('HMGET', key('schedule', args.name), 'queue', 'owner', 'channel'))
if owner then
  redis.call('SREM', key('routines', owner), args.name)
  redis.call('SREM', key('routines_in', channel), args.name)
  redis.call('SREM', key('granted'), args.name)
  redis.call('DEL', key('grants', args.name), key('history', args.name))
end
if queue then redis.call('ZREM', key('due', queue), 'schedule:' .. args.name) end
redis.call('DEL', key('schedule', args.name))
redis.call('SREM', key('schedules'), args.name)
return reply(queue and 'removed' or 'missing')
