--[[
  Records an upload's batches. No more documents will ask for it, so it may go once none holds it. Follows keys.lua.

  ARGV[1]  the upload's version
  ARGV[2]  the sizes of its batches, or '[]' while they are not known

  Returns nothing.
]]
if redis.call('HEXISTS', uploads, ARGV[1]) == 0 then return end
if ARGV[2] ~= '[]' then redis.call('HSET', uploads, ARGV[1], ARGV[2]) end
redis.call('ZADD', reviews, 0, ARGV[1])
