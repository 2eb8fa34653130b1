#!lua flags=allow-oom
-- Store a schedule in place of any of that name.

local name, member = key('schedule', args.name), 'schedule:' .. args.name
local before = read_hash(name)
if before.queue then redis.call('ZREM', key('due', before.queue), member) end

-- Storing it again, as a deploy does, neither shifts an interval nor forgets a time that was missed.
local next_at = before.timing == args.timing and before.next_at or args.next_at
redis.call('HSET', name, 'definition', args.definition, 'timing', args.timing, 'queue', args.queue, 'next_at', next_at)
if args.owner then
  redis.call('HSET', name, 'owner', args.owner, 'channel', args.channel)
  redis.call('SADD', key('routines_in', args.channel), args.name)
  redis.call('SADD', key('routines', args.owner), args.name)
end
redis.call('SADD', key('schedules'), args.name)
redis.call('ZADD', key('due', args.queue), next_at, member)
return reply('stored', { next_at = tonumber(next_at) })
