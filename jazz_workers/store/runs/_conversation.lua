-- The runs of a conversation take turns: one is active, and the others wait in its backlog.

--include retention/_indexes.lua
--include runs/_conversation_keys.lua
--include runs/_queue.lua

local function take_turn(conversation, id)
  redis.call('HSET', record_of(conversation), 'active', id)
  note_use(conversation)
  redis.call('ZREM', key('kept'), member_of(conversation))
  redis.call('ZREM', key('idle_conversations'), conversation)
  make_ready(id)
end

local function join_conversation(conversation, id)
  claim_keys(conversation)
  local active = redis.call('HGET', record_of(conversation), 'active')
  redis.call('RPUSH', key('turns', conversation), id)
  redis.call('HSET', record_of(conversation), 'latest', id)
  if not active or redis.call('EXISTS', key('run', active)) == 0 then return take_turn(conversation, id) end
  redis.call('RPUSH', key('backlog', conversation), id)
  set_status(id, 'waiting', 'conversation')
end

local function pass_turn(conversation, keep_ms)
  redis.call('HDEL', record_of(conversation), 'active')
  note_use(conversation)
  local next = redis.call('LPOP', key('backlog', conversation))
  note_finished(member_of(conversation), now, not next and keep_ms and now + keep_ms)
  if next then take_turn(conversation, next) end
end
