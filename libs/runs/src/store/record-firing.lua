#!lua flags=allow-oom
--[[
  Records a firing of a trigger. A full Redis is a cause to record too, and the list has a bound.

  KEYS[1]  the firings (sorted set by time)
  ARGV[1]  its time, and ARGV[2] the firing
  ARGV[3]  how many are kept
  ARGV[4]  'true' if it replaces any other of its time
]]
if ARGV[4] == 'true' then redis.call('ZREMRANGEBYSCORE', KEYS[1], ARGV[1], ARGV[1]) end
redis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[3] - 1)
