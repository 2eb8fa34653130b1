#!lua flags=allow-oom
-- Begin a lease. The worker already listens on its presence channel, or it would look dead from the start.

write_hash(key('worker', args.worker), args.fields)
redis.call('HSET', key('worker', args.worker), 'started_at', now, 'renewed_at', now, 'lease_ms', args.lease_ms)
redis.call('ZADD', key('workers'), now + args.lease_ms, args.worker)
return reply('joined')
