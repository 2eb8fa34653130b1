#!lua flags=allow-oom
-- A bridge says that it is there, and perhaps how it is. With a `hold_ms` of 0, it is leaving.

local name = key('bridge', args.bridge)
write_hash(name, args.fields)
if args.is_report then redis.call('HSET', name, 'reported_at', now) end
redis.call('PEXPIRE', name, args.hold_ms)
redis.call('ZADD', key('bridges'), now + args.hold_ms, args.bridge)
redis.call('ZREMRANGEBYSCORE', key('bridges'), '-inf', now)
redis.call('PEXPIRE', key('bridges'), DAY_MS)
return reply('ok')
