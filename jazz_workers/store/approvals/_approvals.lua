-- An approval is opened once and closed once. Its run hears of the decision in the same write.

--include mailbox/_run_letters.lua
--include runs/_family.lua
--include runs/_inbox.lua
--include runs/_tenants.lua

-- A chat is reminded of an approval when this share of its time is left, unless it has very little time in all.
local REMIND_WHEN_LEFT, MIN_MS_FOR_A_REMINDER = 1 / 6, 300000

local function open_approval(id, approval, fields, expires_in_ms)
  local name, run = key('approval', approval), read_hash(key('run', id))
  write_hash(name, fields)
  redis.call('HSET', name, 'id', approval, 'run_id', id, 'root_id', run.root_id)
  redis.call('HSET', name, 'asked_by', run.name or run.last_agent or run.agent)
  redis.call('HSET', name, 'status', 'pending', 'expires_at', now + expires_in_ms, 'approvers', run.approvers)
  redis.call('SADD', key('owned_keys', id), name)
  redis.call('ZADD', key('approvals'), now + expires_in_ms, approval)
  if tenant_of(run.principal) then
    redis.call('HSET', name, 'owner', run.principal)
    redis.call('ZADD', key('tenant_approvals', tenant_of(run.principal)), now + expires_in_ms, approval)
  end
  for _, member in ipairs(lineage(id)) do redis.call('ZADD', key('pending', member), now, approval) end
  write_to_chat(run, { kind = 'approval', subject = approval, data = { approvalId = approval } })
  if run.deliver and expires_in_ms >= MIN_MS_FOR_A_REMINDER then
    redis.call('ZADD', key('approval_reminders'), now + math.floor(expires_in_ms * (1 - REMIND_WHEN_LEFT)), approval)
  end
end

local function remind_of_approval(approval)
  redis.call('ZREM', key('approval_reminders'), approval)
  local id, status = unpack(redis.call('HMGET', key('approval', approval), 'run_id', 'status'))
  if status ~= 'pending' then return end
  write_to_chat(read_hash(key('run', id)), { kind = 'expiring', subject = approval, data = { approvalId = approval } })
end

-- A question is also for the run's own principal, since it is they who are asked.
local function may_decide(approval, principal, groups)
  local run = read_hash(key('run', approval.run_id))
  local permitted = { [run.principal] = approval.is_question == '1' }
  for _, approver in ipairs(cjson.decode(run.approvers)) do permitted[approver] = true end
  for _, group in ipairs(groups) do
    if permitted[group] then return true end
  end
  return permitted[principal]
end

local function close_approval(approval, status, principal, text)
  local name = key('approval', approval)
  local id, owner = unpack(redis.call('HMGET', name, 'run_id', 'owner'))
  if owner then redis.call('ZREM', key('tenant_approvals', tenant_of(owner)), approval) end
  redis.call('ZREM', key('approvals'), approval)
  redis.call('ZREM', key('approval_reminders'), approval)
  if not id then return end
  redis.call('HSET', name, 'status', status, 'decided_by', principal, 'decided_at', now)
  if text then redis.call('HSET', name, 'reason', text) end
  for _, member in ipairs(lineage(id)) do redis.call('ZREM', key('pending', member), approval) end
  local letter = { kind = 'approval', subject = approval, last = true, data = { approvalId = approval } }
  write_to_chat(read_hash(key('run', id)), letter)
  if status ~= 'withdrawn' then
    local news = { kind = 'approval_decided', approval_id = approval, decision = status, principal = principal }
    news.text = text
    news.arguments = redis.call('HGET', name, 'corrected_arguments') or nil
    put_in_inbox(id, cjson.encode(news))
  end
end

local function withdraw_approvals(id)
  for _, approval in ipairs(redis.call('ZRANGE', key('pending', id), 0, -1)) do
    close_approval(approval, 'withdrawn', 'fleet')
  end
end
