--[[
  Sets a string if it is still what the caller read.

  KEYS[1]  the string
  ARGV[1]  what was read, or '' if it was absent
  ARGV[2]  the new value

  Returns 1 if it now has the new value, else 0.
]]
local current = redis.call('GET', KEYS[1]) or ''
if current ~= ARGV[1] then return current == ARGV[2] and 1 or 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1
