--[[
  The one switch: raises documents to a version, which either publishes or deletes them. A floor never falls, so a slow
  ingestion cannot undo a later upload or delete. Follows keys.lua.

  ARGV[1]  the version
  ARGV[2…] pairs of id and record; an empty record deletes

  Returns nothing.
]]
local version = tonumber(ARGV[1])
for at = 2, #ARGV, 2 do
  local id, record = ARGV[at], ARGV[at + 1]
  if floor_of(id) < version and (record == '' or redis.call('HEXISTS', uploads, ARGV[1]) == 1) then
    redis.call('HSET', floors, id, ARGV[1])
    if record == '' then redis.call('HDEL', published, id) else redis.call('HSET', published, id, record) end
    local kept, has_later = {}, false
    for _, other in ipairs(held_by(id)) do
      has_later = has_later or tonumber(other) > version
      if tonumber(other) >= version then
        table.insert(kept, other)
      elseif redis.call('HINCRBY', uses, other, -1) == 0 then
        redis.call('ZADD', reviews, 'NX', 0, other)
      end
    end
    if not has_later then redis.call('HDEL', requested, id) end
    if #kept > 0 then
      redis.call('HSET', holds, id, table.concat(kept, ' '))
    else
      redis.call('HDEL', holds, id)
      redis.call('ZREM', ids, id)
    end
  end
end
