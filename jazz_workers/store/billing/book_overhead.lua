#!lua flags=allow-oom
-- Book spend that belongs to no run. A resend would book it twice, which errs on the safe side by a few tokens.

--include billing/_ledger.lua

local accounts = { fleet = true }
if args.principal then accounts['user:' .. args.principal] = true end
enter_in_ledger(args.agent, args.model, args.amounts, accounts)
return reply('ok')
