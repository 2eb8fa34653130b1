#!lua flags=allow-oom
-- Count what the judge did, or was invited to do, for the run and for the fleet's day. Log its rulings, and remember
-- what it has dropped.

local KEEP_MS = 30 * DAY_MS
local KEEP_RECEIPT_MS = 3600000
local MAX_RULINGS = 20000
local MAX_JUDGED_RUNS = 1000

local id, use = args.run, args.use
local status = redis.call('HGET', key('run', id), 'status')
if not status or FINISHED[status] then return reply('ok') end -- Its figures may be on their way to the archive.
if not redis.call('SET', key('tallied', args.id), 1, 'NX', 'PX', KEEP_RECEIPT_MS) then return reply('ok') end

if args.amounts.calls then -- One use takes up all the invitations that the run has had since the last.
  local invited, used = unpack(redis.call('HMGET', key('judged', id), use .. ' invited', use .. ' used'))
  args.amounts.used = (invited or 0) - (used or 0)
end
for measure, amount in pairs(args.amounts) do
  if tonumber(amount) ~= 0 then
    redis.call('HINCRBY', key('judged', id), use .. ' ' .. measure, amount)
    redis.call('HINCRBY', key('judge_day', today), use .. ' ' .. measure, amount)
  end
end
redis.call('PEXPIREAT', key('judge_day', today), (today + 400) * DAY_MS, 'NX')
redis.call('ZADD', key('judged_runs'), now, id)
redis.call('ZREMRANGEBYRANK', key('judged_runs'), 0, -MAX_JUDGED_RUNS - 1)

for _, ruling in ipairs(args.rulings) do
  redis.call('XADD', key('rulings'), 'MAXLEN', '~', MAX_RULINGS, '*', 'run', id, 'ruling', ruling)
end
redis.call('XTRIM', key('rulings'), 'MINID', now - KEEP_MS)

write_hash(key('dropped', id), args.dropped)
for _, name in ipairs(args.forget) do redis.call('HDEL', key('dropped', id), name) end

for _, name in ipairs({ key('judged_runs'), key('rulings'), key('dropped', id) }) do
  redis.call('PEXPIRE', name, KEEP_MS)
end
return reply('ok')
