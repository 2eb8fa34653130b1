#!lua
-- Make a run ready to be resumed: stop any move of it, and put its hash back if it is in the archive.
-- Its journal and its results stay there. It lacks `allow-oom`, so a full Redis refuses it.

--include retention/_indexes.lua
--include runs/_conversation_keys.lua
--include runs/_status_index.lua

local id, fields = args.run, args.fields
if redis.call('HGET', key('run', id), 'leaving') == 'deleted' then return reply('deleted') end
if redis.call('EXISTS', key('run', id)) == 1 then
  redis.call('HDEL', key('run', id), 'leaving')
  return reply('ok')
end
if not fields then return reply('missing') end

local conversation = not fields.parent_id and fields.conversation_id
if conversation then
  claim_keys(conversation)
  if not args.is_latest or redis.call('EXISTS', key('turns', conversation)) == 1 then return reply('superseded') end
  redis.call('RPUSH', key('turns', conversation), id)
  redis.call('HSET', record_of(conversation), 'latest', id, 'is_archived', 1)
  note_use(conversation)
end

write_hash(key('run', id), fields)
for _, child in ipairs(args.lists.children) do redis.call('RPUSH', key('children', id), child) end
for _, item in ipairs(args.lists.inbox) do redis.call('RPUSH', key('inbox', id), item) end
write_hash(key('judged', id), args.lists.judged)
for grant, granted_by in pairs(args.grants) do
  redis.call('HSET', key('grants', id), grant, granted_by)
  redis.call('SADD', key('granted'), id)
end
redis.call('ZADD', key('runs'), 0, id)
if not fields.parent_id then
  index_root(id, fields.principal, fields.status)
  note_finished(conversation and member_of(conversation) or id, now) -- If it is not resumed after all, it goes back.
end
return reply('ok')
