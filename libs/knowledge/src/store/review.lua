--[[
  Forgets the uploads that are due for review and unused. They stay in `reviews` until the caller has removed their
  blobs, so a crash in between leaves nothing behind. Follows keys.lua.

  ARGV[1]  the time, in epoch milliseconds

  Returns their versions.
]]
local unused = {}
for _, version in ipairs(redis.call('ZRANGEBYSCORE', reviews, '-inf', ARGV[1], 'LIMIT', 0, 500)) do
  if tonumber(redis.call('HGET', uses, version) or 0) > 0 then
    redis.call('ZREM', reviews, version)
  else
    redis.call('HDEL', uploads, version)
    redis.call('HDEL', uses, version)
    table.insert(unused, version)
  end
end
return unused
