-- The letters that a run sends to the chat or the URL that it is delivered to.

--include mailbox/_lanes.lua

local PROGRESS_AFTER_MS = 2000

local function is_webhook(run) return run.deliver:find('^https?://') end

-- Each family has its own lane to a URL, so that a letter which is refused holds up no other run's.
local function outgoing_lane(run)
  if is_webhook(run) then return 'https', 'out|' .. run.root_id end
  local service, chat = run.deliver:match('^([^:]+):(.*)$')
  return service, 'out|' .. chat
end

local function write_to_chat(run, letter)
  if not run.deliver then return end
  local service, lane = outgoing_lane(run)
  if is_webhook(run) then
    if letter.kind ~= 'approval' and letter.kind ~= 'ended' then return end
    letter.at = now
  end
  letter.run_id = run.root_id
  post_letter(service, lane, cjson.encode(letter))
end

-- A run has at most one such letter waiting, and a quick run ends before the letter is due.
local function progress_letter(root)
  return ('0|{"kind":"progress","subject":"%s","run_id":"%s"}'):format(root, root)
end

-- Someone watches a run only in the chat that it came from. No one watches a routine's.
local function is_watched(run)
  if not run.deliver or run.routine or is_webhook(run) then return false end
  return run.principal:match('^[^:]+') == run.deliver:match('^[^:]+')
end

local function report_progress(run, doing)
  if not is_watched(run) then return end
  if redis.call('EXISTS', key('run', run.root_id)) == 0 then return end
  local service, lane = outgoing_lane(run)
  if doing then redis.call('HSET', key('run', run.root_id), 'doing', doing) end
  local due_at = now + PROGRESS_AFTER_MS
  if redis.call('ZADD', key('letters', service, lane), 'NX', due_at, progress_letter(run.root_id)) == 1 then
    schedule_lane(service, lane)
  end
end

local function report_ending(run, ending)
  if not run.deliver then return end
  local service, lane = outgoing_lane(run)
  redis.call('ZREM', key('letters', service, lane), progress_letter(run.root_id))
  redis.call('HINCRBY', key('run', run.root_id), 'undelivered', 1)
  redis.call('HDEL', key('run', run.root_id), 'doing')
  -- At a URL, an earlier letter that fails is what holds this one up.
  if not is_webhook(run) then redis.call('HDEL', key('run', run.root_id), 'delivery_error') end
  local data = { status = ending.status, answer = ending.answer, error = ending.error, errorCode = ending.error_code }
  data.routine = run.routine
  data.isSharedBudget = ending.budget_of and ending.budget_of ~= 'run:' .. run.root_id or nil
  write_to_chat(run, { kind = 'ended', subject = run.root_id, last = true, data = data })
end
