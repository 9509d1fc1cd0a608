--[[
  Lists documents as being indexed, and keeps their upload for them. Follows keys.lua.

  ARGV[1]  the upload's version
  ARGV[2…] pairs of id and record

  Returns nothing.
]]
local version = ARGV[1]
if redis.call('HEXISTS', uploads, version) == 0 then return end
for at = 2, #ARGV, 2 do
  local id = ARGV[at]
  if floor_of(id) < tonumber(version) then
    local held, is_held, is_latest = held_by(id), false, true
    for _, other in ipairs(held) do
      is_held = is_held or other == version
      is_latest = is_latest and tonumber(other) <= tonumber(version)
    end
    if not is_held then
      table.insert(held, version)
      redis.call('HSET', holds, id, table.concat(held, ' '))
      redis.call('HINCRBY', uses, version, 1)
      redis.call('ZADD', ids, 0, id)
    end
    if is_latest then redis.call('HSET', requested, id, ARGV[at + 1]) end
  end
end
