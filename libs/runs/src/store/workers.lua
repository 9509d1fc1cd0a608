--[[
  The workers of the pools, as batch.lua uses them: their slots, their silences, and which of them to wake.

  A worker that has found a queue empty is in its set `idle`, and one that has only its reserve left is in `spare`. New
  work wakes one of each. Any other worker knows that there is work, and asks for it when it has room.
]]
-- Workers report every second, so a longer silence means that Redis was away or that all of them were.
local SILENCE_MS, GRACE_MS = 2500, 4000

-- Gives how long the owners of jobs still have to renew the locks that lapsed in the last silence.
local function noteContact()
  local time, key = call('TIME'), placed('gb:contact')
  local at = time[1] * 1000 + math.floor(time[2] / 1000)
  local stored = call('HMGET', key, 'at', 'graceEnds')
  local graceEnds = at - (stored[1] or 0) > SILENCE_MS and at + GRACE_MS or tonumber(stored[2])
  call('HSET', key, 'at', string.format('%d', at), 'graceEnds', string.format('%d', graceEnds))
  return graceEnds - at
end

-- BullMQ puts a job back when its lock has lapsed, which an outage does to the locks of healthy workers too.
-- Most jobs end before they need a lock, so a young one counts as having one.
local function mayStillBeHeld(key, fence, takenAt)
  if call('EXISTS', key .. ':lock') == 1 then return true end
  local graceMs = math.max(noteContact(), math.min(request.lockMs, takenAt + request.lockMs - request.now))
  return graceMs > 0 and call('SET', key .. ':lock', fence, 'PX', graceMs)
end

-- Records this worker's slots, and adds up those of all that were heard from lately.
local function countSlots(pool, slots)
  local key = pool.prefix .. 'workers'
  call('HSET', key, request.owner, cjson.encode({ slots, request.now }))
  local workers = call('HGETALL', key)
  local total = 0
  for i = 1, #workers, 2 do
    local worker = cjson.decode(workers[i + 1])
    if worker[2] < request.now - request.lockMs then
      call('HDEL', key, workers[i])
      call('SREM', pool.prefix .. 'idle', workers[i])
    else
      total = total + worker[1]
    end
  end
  setSlots(pool, total)
end

-- A worker that has gone hears nothing, so the next is tried.
local function wake(pool, set)
  repeat
    local worker = call('SPOP', pool.prefix .. set)
  until not worker or call('SPUBLISH', placed('gb:wake:' .. worker), pool.name) > 0
end

local function savePools()
  for _, pool in pairs(pools) do
    local hasNewWork = saveQueue(pool)
    if hasNewWork or pool.hasWorkLeft then wake(pool, 'idle') end
    if hasNewWork and request.prefix ~= '' then wake(pool, 'spare') end
    if pool.spare then call('SADD', pool.prefix .. 'spare', pool.spare) end
  end
end
