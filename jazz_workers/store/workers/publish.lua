#!lua flags=allow-oom
-- Publish a worker's agents, and forget those that no worker has had for a long time.

local published, seen = key('published'), key('published_at')

for name, text in pairs(args.agents) do
  redis.call(args.replace and 'HSET' or 'HSETNX', published, name, text)
  redis.call('ZADD', seen, now, name)
end
for _, name in ipairs(redis.call('ZRANGE', seen, '-inf', now - args.keep_ms, 'BYSCORE')) do
  redis.call('HDEL', published, name)
  redis.call('ZREM', seen, name)
end
redis.call('PEXPIRE', published, args.keep_ms)
redis.call('PEXPIRE', seen, args.keep_ms)
return reply('ok')
