--[[
  Has a run's news published to an API process from now on.

  KEYS[1]  the run (hash)
  ARGV[1]  the process's channel, '=', and what it wants: 'events', or only changes of 'status'
  ARGV[2]  the channel on which workers hear that a run's live events are wanted, and ARGV[3] the run's name there

  Returns nothing. A run that does not exist is left so.
]]
local stored = redis.call('HMGET', KEYS[1], 'counters', 'watchers')
local watchers = stored[2] or ''
if stored[1] and not string.find(watchers, ARGV[1], 1, true) then
  redis.call('HSET', KEYS[1], 'watchers', watchers .. ' ' .. ARGV[1])
end
if stored[1] and string.find(ARGV[1], '=events') and decodeCounters(stored[1]).floorEnd then
  redis.call('SPUBLISH', ARGV[2], ARGV[3])
end
