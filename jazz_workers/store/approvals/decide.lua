#!lua flags=allow-oom
-- Decide an approval, or answer a question. The first decision wins.

--include approvals/_approvals.lua

local name = key('approval', args.approval)
local approval = read_hash(name)
local function done(status) return reply(status, { approval = read_hash(name) }) end

if not approval.status then return reply('missing') end
if approval.decision_id == args.id then return done('decided') end -- This is a resend.
local run = read_hash(key('run', approval.run_id))
if not may_decide(approval, args.principal, args.groups) then return reply('forbidden') end

if approval.status == 'pending' and tonumber(approval.expires_at) <= now then
  close_approval(args.approval, 'expired', 'fleet')
  return done('closed')
end
if approval.status ~= 'pending' then return done('closed') end
if args.decision ~= 'denied' and (args.decision == 'answered') ~= (approval.is_question == '1') then
  return done('other_kind')
end

redis.call('HSET', name, 'decision_id', args.id)
if args.correction then redis.call('HSET', name, 'corrected_arguments', args.correction) end
-- A routine may have been cancelled while its run waited, and nothing would delete its grants then.
local routine = run.routine and redis.call('EXISTS', key('schedule', run.routine)) == 1 and run.routine
if args.always then
  local scope = run.conversation_id or routine or run.root_id
  local grants = cjson.decode(approval.grants)
  for _, grant in ipairs(cjson.decode(args.wider and approval.wider_grants or '[]')) do table.insert(grants, grant) end
  if #grants > 0 then redis.call('HSET', name, 'granted', cjson.encode(grants)) end
  for _, grant in ipairs(grants) do
    redis.call('HSET', key('grants', scope), run.principal .. '\n' .. grant, args.principal)
    redis.call('SADD', key('granted'), scope)
  end
end
close_approval(args.approval, args.decision, args.principal, args.text)
return done('decided')
