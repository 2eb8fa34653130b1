#!lua
-- Store a letter, unless its key has been seen. It lacks `allow-oom`: the chat service then keeps the message.

--include mailbox/_lanes.lua

local seen = key('seen', args.service, args.key)
if redis.call('SADD', seen, '') == 0 then return reply('seen') end
redis.call('PEXPIRE', seen, args.keep_ms)
redis.call('PEXPIRE', key('file', args.service, args.key), KEEP_MAIL_MS) -- It exists if the letter carries a file.
post_letter(args.service, args.lane, args.letter)
return reply('posted')
