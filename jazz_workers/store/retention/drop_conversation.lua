#!lua flags=allow-oom
-- Remove a conversation from Redis, unless it still has a turn here.

--include retention/_indexes.lua
--include runs/_conversation_keys.lua

local conversation = args.conversation
claim_keys(conversation)
if redis.call('EXISTS', key('turns', conversation)) == 1 then return reply('in_use') end

local record = record_of(conversation)
local agent = redis.call('HGET', record, 'bounded_by') or args.bounded_by
-- One that goes to the archive still counts among its agent's. If it has just expired, it must not escape that way.
local has_expired = tonumber(redis.call('ZSCORE', key('kept'), member_of(conversation)) or math.huge) <= now
if agent and args.is_deletion then redis.call('ZREM', key('agent_conversations', agent), conversation) end
local was_here = redis.call('UNLINK', record) == 1
redis.call('UNLINK', key('past', conversation), key('grants', conversation), key('backlog', conversation))
redis.call('SREM', key('granted'), conversation)
for _, index in ipairs(indexes_of(conversation)) do redis.call('ZREM', index, conversation) end
redis.call('ZREM', key('idle_conversations'), conversation)
forget_finished(member_of(conversation))
if has_expired and not args.is_deletion then redis.call('ZADD', key('kept'), now, member_of(conversation)) end
return reply(was_here and 'ok' or 'missing')
