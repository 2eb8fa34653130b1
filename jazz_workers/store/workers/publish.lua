#!lua flags=allow-oom
-- Publish a worker's agents or its flows, and forget those that no worker has had for a long time.

local published, seen = key('published'), key('published_at')
if args.are_flows then published, seen = key('published_flows'), key('published_flows_at') end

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
