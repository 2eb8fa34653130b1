#!lua
-- Give a run a signal, once for its receipt. It lacks `allow-oom`, so a full Redis refuses it.

--include runs/_inbox.lua

local of_name = 'signals ' .. args.name
local status, format, in_all, waiting =
  unpack(redis.call('HMGET', key('run', args.run), 'status', 'format', 'signals', of_name))
if not status then return reply('missing') end
if redis.call('SISMEMBER', key('posted', args.run), args.receipt) == 1 then return reply('posted') end
if FINISHED[status] then return reply('ended') end
if tonumber(format) < 2 then return reply('too_old') end
-- Each name has a limit of its own, so that a flood of one does not shut out the signal that the run waits for.
if tonumber(waiting or 0) >= args.max_of_name or tonumber(in_all or 0) >= args.max_in_all then
  return reply('too_many')
end

redis.call('SADD', key('posted', args.run), args.receipt)
redis.call('HINCRBY', key('run', args.run), 'signals', 1)
redis.call('HINCRBY', key('run', args.run), of_name, 1)
put_in_inbox(args.run, args.entry)
return reply('posted')
