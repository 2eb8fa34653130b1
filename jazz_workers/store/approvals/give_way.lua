#!lua flags=allow-oom
-- A message has gone to a run, and cannot be read while approvals wait. Withdraw those that its writer may decide.
-- It does nothing once the model has the message, so it never withdraws what was asked in reply.

--include approvals/_approvals.lua
--include runs/_conversation_keys.lua
--include runs/_family.lua
--include runs/_inbox.lua

local run = read_hash(key('run', args.run))
local blocked, text = run.unread_messages and args.run, args.text
if run.waiting_for == 'conversation' then
  blocked, text = redis.call('HGET', record_of(run.conversation_id), 'active'), args.text_for_another_run
end

-- A background job holds nothing up.
local function is_awaited(id)
  for _, member in ipairs(lineage(id)) do
    if member ~= blocked and redis.call('HEXISTS', key('run', member), 'awaited') == 0 then return false end
  end
  return true
end

local remaining = {}
for _, id in ipairs(blocked and redis.call('ZRANGE', key('pending', blocked), 0, -1) or {}) do
  local approval = read_hash(key('approval', id))
  if is_awaited(approval.run_id) then
    local may_withdraw = args.may_approve or approval.is_question == '1'
    if may_withdraw and may_decide(approval, args.principal, args.groups) then
      close_approval(id, 'withdrawn', args.principal)
      local news = { kind = 'approval_decided', approval_id = id, decision = 'denied', is_withdrawn = true }
      news.principal, news.text = args.principal, text
      put_in_inbox(approval.run_id, cjson.encode(news))
    else
      remaining[#remaining + 1] = id
    end
  end
end
return reply('ok', { remaining = remaining })
