#!lua flags=allow-oom
--[[
  Runs one command, on a full Redis too.

  KEYS[1]  its key
  ARGV     its name, and then its arguments after the key
]]
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
