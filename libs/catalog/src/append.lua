--[[
  Appends to a tenant's log if nobody else has since the caller read it, and changes its secrets with it.

  KEYS[1]  the log (list)
  KEYS[2]  the catalog's head (hash), whose `revision` new runs are checked against
  KEYS[3]  encrypted secrets (hash)
  ARGV[1]  the length that the caller read
  ARGV[2]  the entry
  ARGV[3]  '1' if the entry changes an object
  ARGV[4…] secret names and values in turn; an empty value deletes

  Returns 1 when the entry is in the log, else 0.
]]
local position = tonumber(ARGV[1])
if redis.call('LLEN', KEYS[1]) ~= position then
  return redis.call('LINDEX', KEYS[1], position) == ARGV[2] and 1 or 0
end
redis.call('RPUSH', KEYS[1], ARGV[2])
if ARGV[3] == '1' then redis.call('HSET', KEYS[2], 'revision', position + 1) end
for i = 4, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[3], ARGV[i]) else redis.call('HSET', KEYS[3], ARGV[i], ARGV[i + 1]) end
end
return 1
