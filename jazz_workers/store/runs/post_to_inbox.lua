#!lua flags=allow-oom
-- Give a run news from outside.

--include runs/_contents.lua
--include runs/_family.lua
--include runs/_inbox.lua

local run = read_hash(key('run', args.run))
if not run.status then return reply('missing') end
if redis.call('SISMEMBER', key('posted', args.run), args.id) == 1 then return reply('posted') end -- This is a resend.
if FINISHED[run.status] then return reply('ended') end
if args.forces and not run.is_forced then -- No flow of the family is to clean up.
  for _, member in ipairs(family(args.run)) do
    if put_in_inbox(member, args.entry) then redis.call('HSET', key('run', member), 'stopping', 1, 'halting', 1) end
  end
  redis.call('HSET', key('run', args.run), 'is_forced', 1)
  return reply('posted')
end
if args.cancels and run.stopping then return reply('posted') end -- Repeated cancels must not pile up.

store_bodies(args.run, args.bodies)
redis.call('SADD', key('posted', args.run), args.id)
put_in_inbox(args.run, args.entry)
if args.cancels then redis.call('HSET', key('run', args.run), 'stopping', 1) end
return reply('posted')
