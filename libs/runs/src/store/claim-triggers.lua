#!lua flags=allow-oom
--[[
  Leases the triggers that are due, and notes the times for which no process looked at them.

  KEYS[1]  triggers (sorted set by due time)
  KEYS[2]  the watch (hash), which also holds the end of each trigger's lease
  ARGV[1]  now
  ARGV[2]  the due time that they get meanwhile
  ARGV[3]  how many to take at most

  Returns the triggers, the latest outages (JSON, a start and an end for each), and the API's address.
]]
local OUTAGE_MS = 2000
local OUTAGES_KEPT = 100
if redis.call('EXISTS', KEYS[1]) == 0 then return { {} } end
local seen = redis.call('HGET', KEYS[2], 'seen') or '0'
if ARGV[1] - seen > OUTAGE_MS then
  local outages = cjson.decode(redis.call('HGET', KEYS[2], 'outages') or '[]')
  table.insert(outages, { from = tonumber(seen), to = tonumber(ARGV[1]) })
  if #outages > OUTAGES_KEPT then table.remove(outages, 1) end
  redis.call('HSET', KEYS[2], 'outages', cjson.encode(outages))
end
if ARGV[1] - seen > 0 then redis.call('HSET', KEYS[2], 'seen', ARGV[1]) end
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[3])
if #due == 0 then return { {} } end
local leased = {}
for _, member in ipairs(due) do
  -- A reminder has a third word, and stands for its trigger.
  local trigger = string.match(member, '^%S+ %S+')
  if trigger ~= member then redis.call('ZREM', KEYS[1], member) end
  if ARGV[1] - (redis.call('HGET', KEYS[2], trigger) or 0) < 0 then
    -- A change has made it due while its holder may be starting a run, which the next must know of.
    redis.call('ZADD', KEYS[1], ARGV[1], trigger)
  else
    redis.call('HSET', KEYS[2], trigger, ARGV[2])
    redis.call('ZADD', KEYS[1], ARGV[2], trigger)
    table.insert(leased, trigger)
  end
end
return { leased, unpack(redis.call('HMGET', KEYS[2], 'outages', 'apiAddress')) }
