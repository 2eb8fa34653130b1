#!lua flags=allow-oom
-- Let go of a lane for a while. Its letter is done with, or stays first for another try.

--include mailbox/_lanes.lua

local service, lane = args.service, args.lane
local state, letters = key('lane', service, lane), key('letters', service, lane)
if redis.call('HGET', state, 'token') ~= args.token then return reply('lost') end
local letter = cjson.decode(args.stored:match('|(.*)'))

redis.call('HDEL', state, 'token')
redis.call('HSET', state, 'free_at', now + args.rest_ms)
if args.again then
  redis.call('HINCRBY', state, args.again, 1)
  redis.call('ZADD', letters, 'NX', now, args.stored)
else
  redis.call('HDEL', state, 'faults', 'delays')
  if letter.kind ~= 'progress' then redis.call('ZREM', letters, args.stored) end
  if letter.last then redis.call('DEL', key('notes', service, letter.subject), key('file', service, letter.subject)) end
end

local run = letter.run_id and key('run', letter.run_id)
if run and letter.kind ~= 'progress' and redis.call('EXISTS', run) == 1 then
  if args.error then
    redis.call('HSET', run, 'delivery_error', args.error)
  else
    redis.call('HDEL', run, 'delivery_error')
  end
  if letter.kind == 'ended' and not args.again then redis.call('HINCRBY', run, 'undelivered', -1) end
end
schedule_lane(service, lane)
return reply('ok')
