#!lua
-- Store a batch of streamed text for a short while, and tell the run's followers. A full Redis refuses it.

local deltas = key('deltas', args.run)
local last = redis.call('XREVRANGE', deltas, '+', '-', 'COUNT', 1)[1]
if last then
  local position, number = last[1]:match('^(%d+)-(%d+)$')
  position = tonumber(position)
  -- This is a resend, or comes from a worker that has lost the run.
  local is_old = position > args.position or position == args.position and tonumber(number) >= args.number
  if is_old then return reply('ok') end
  -- Followers may still be reading the previous reply. Those before it are in the journal.
  if position < args.position then redis.call('XTRIM', deltas, 'MINID', position) end
end
redis.call('XADD', deltas, args.position .. '-' .. args.number, 'deltas', args.deltas)
redis.call('PEXPIRE', deltas, args.keep_ms)
return reply(announce(key('live', args.run), args.position) and 'ok' or 'unfollowed')
