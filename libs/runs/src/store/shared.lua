--[[
  What many runs' commits change in the same key, as batch.lua uses it: counts and sorted sets. It is gathered, and written
  once for each key.
]]
local MEMORY_KEY = 'gb:memory'
local counts, amounts, memberChanges = {}, {}, {}

local function count(key, name, amount)
  local totals = counts[key] or {}
  counts[key], totals[name] = totals, (totals[name] or 0) + amount
end

local function saveCounts()
  for place, amount in pairs(amounts) do count(request.counted[2 * place - 1], request.counted[2 * place], amount) end
  for key, totals in pairs(counts) do
    for name, amount in pairs(totals) do
      local total = amount ~= 0 and call('HINCRBY', placed(key), name, string.format('%d', amount))
      if total == 0 and key == MEMORY_KEY then call('HDEL', placed(key), name) end
    end
  end
end

local function saveMembers(key)
  local changes = memberChanges[key]
  callInPieces(changes.command, placed(key), changes)
  memberChanges[key] = nil
end

-- No score removes the member. An addition and a removal keep their order.
local function changeMember(key, score, member)
  local command = score and 'ZADD' or 'ZREM'
  if memberChanges[key] and memberChanges[key].command ~= command then saveMembers(key) end
  local changes = memberChanges[key] or { command = command }
  memberChanges[key] = changes
  if score then changes[#changes + 1] = score end
  changes[#changes + 1] = member
end

local function saveShared()
  saveCounts()
  for key in pairs(memberChanges) do saveMembers(key) end
end
