#!lua
-- Store a token, and drop from the indexes those that have expired.

local own = key('tenant_tokens', args.tenant)
for _, index in ipairs({ key('tokens'), own }) do redis.call('ZREMRANGEBYSCORE', index, '-inf', now) end
if redis.call('ZCARD', own) >= args.max_tokens then return reply('too_many') end

redis.call('SET', key('token', args.id), args.token)
if args.expires_at then redis.call('PEXPIREAT', key('token', args.id), args.expires_at) end
for _, index in ipairs({ key('tokens'), own }) do redis.call('ZADD', index, args.expires_at or '+inf', args.id) end
return reply('ok')
