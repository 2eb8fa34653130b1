#!lua flags=allow-oom
-- Forget a token.

redis.call('DEL', key('token', args.id))
for _, index in ipairs({ key('tokens'), key('tenant_tokens', args.tenant) }) do redis.call('ZREM', index, args.id) end
return reply('ok')
