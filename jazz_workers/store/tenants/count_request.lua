#!lua flags=allow-oom
-- Count a caller's request. A minute begins with the first request after the last one's end.

local name = key('requests', args.caller)
local made = redis.call('INCR', name)
redis.call('PEXPIRE', name, 60000, 'NX')
if made <= args.per_minute then return reply('ok') end
return reply('too_many', { wait_ms = redis.call('PTTL', name) })
