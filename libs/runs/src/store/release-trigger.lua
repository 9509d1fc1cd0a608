#!lua flags=allow-oom
--[[
  Ends a lease on a trigger. It does nothing if another process has taken it, and one that has changed stays due.

  KEYS[1]  triggers (sorted set by due time)
  KEYS[2]  the trigger's progress
  KEYS[3]  its firings
  KEYS[4]  the watch (hash)
  ARGV[1]  the trigger
  ARGV[2]  the due time that the lease gave it
  ARGV[3]  when it is due next; or 'idle', or 'deleted'
  ARGV[4]  its progress
]]
if redis.call('HGET', KEYS[4], ARGV[1]) ~= ARGV[2] then return end
redis.call('HDEL', KEYS[4], ARGV[1])
redis.call('SET', KEYS[2], ARGV[4])
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1])) ~= tonumber(ARGV[2]) then return end
if tonumber(ARGV[3]) then
  redis.call('ZADD', KEYS[1], ARGV[3], ARGV[1])
else
  redis.call('ZREM', KEYS[1], ARGV[1])
end
if ARGV[3] == 'deleted' then redis.call('DEL', KEYS[2], KEYS[3]) end
