--[[
  The pools' BullMQ queues, as batch.lua uses them. A job is stored as BullMQ stores it, so BullMQ's stalled-job
  check, counts and dashboards work on it. Enqueuing and finishing here, inside the commit, leaves no moment at which a
  step is due but not queued, or done but still queued.

  A lane (a workspace at a priority) has at most its share of a pool's slots in the queue. Its other jobs are parked.
]]
local call = redis.call
local request = cmsgpack.unpack(ARGV[1])
local now = string.format('%d', request.now)
local pools = {}

local function placed(key)
  return request.prefix == '' and key or request.prefix .. key
end

local MOST_ARGUMENTS = 2000

local function callInPieces(command, key, arguments)
  if #arguments <= MOST_ARGUMENTS then return call(command, key, unpack(arguments)) end
  local replies = {}
  for from = 1, #arguments, MOST_ARGUMENTS do
    local reply = call(command, key, unpack(arguments, from, math.min(from + MOST_ARGUMENTS - 1, #arguments)))
    if type(reply) == 'table' then
      for _, value in ipairs(reply) do replies[#replies + 1] = value end
    end
  end
  return replies
end

local JOB_MEMBERS, RUN_ID_LENGTH = 5, 32
local described = {}

-- A job's data, with `runs` as what stands before its run's id in that run's key. See job-data.ts.
local function describe(json)
  if described[json] then return described[json] end
  local data = cjson.decode(json)
  if data.run then
    data.runs = string.sub(data.run, 1, -RUN_ID_LENGTH - 1)
  else
    local workspace, environment = string.match(data.tenant, '(.*)/(.*)')
    data.runs = 'gb:{' .. workspace .. '}:' .. environment .. ':run:'
    data.lane, data.attempts = workspace .. (data.isBatch and ':batch' or ':interactive'), 0
  end
  described[json] = data
  return data
end

local function setSlots(pool, slots)
  pool.shares.slots = slots
  -- An eighth of the slots stays free for a lane that has nothing queued yet.
  pool.usable = math.max(1, slots - math.ceil(slots / 8))
end

local function poolNamed(name)
  local pool = pools[name]
  if pool then return pool end
  local prefix = request.prefix .. 'gb:queue:' .. name .. ':'
  local stored = call('GET', prefix .. 'shares')
  local shares = stored and cjson.decode(stored) or { slots = 0, lanes = {} }
  pool = {
    name = name, prefix = prefix, stored = stored, shares = shares, queued = 0, laneCount = 0, freed = 0,
    -- What this batch adds is written at its end, so that a job which it also takes is written once.
    fresh = {}, pushed = {}, nextPushed = 1, activated = {}, endedAges = {},
  }
  for _, lane in pairs(shares.lanes) do
    pool.queued = pool.queued + lane.queued
    pool.laneCount = pool.laneCount + 1
  end
  setSlots(pool, shares.slots)
  pools[name] = pool
  return pool
end

local function hasRoom(pool, lane)
  return pool.queued < pool.usable or lane.queued < math.max(1, math.floor(pool.usable / pool.laneCount))
end

local function push(pool, lane, id)
  pool.pushed[#pool.pushed + 1] = id
  lane.queued = lane.queued + 1
  pool.queued = pool.queued + 1
end

local function admit(pool, laneName, id)
  local lane = pool.shares.lanes[laneName]
  if not lane then
    lane = { queued = 0, parked = 0 }
    pool.shares.lanes[laneName] = lane
    pool.laneCount = pool.laneCount + 1
  end
  if lane.parked == 0 and hasRoom(pool, lane) then return push(pool, lane, id) end
  call('RPUSH', pool.prefix .. 'parked:' .. laneName, id)
  lane.parked = lane.parked + 1
end

-- Lanes take turns, one job each.
local function unpark(pool)
  repeat
    local moved = false
    for name, lane in pairs(pool.shares.lanes) do
      if lane.parked > 0 and hasRoom(pool, lane) then
        lane.parked = lane.parked - 1
        push(pool, lane, call('LPOP', pool.prefix .. 'parked:' .. name))
        moved = true
      end
    end
  until not moved
end

-- `at` is where the job begins in the batch's list.
local function enqueue(run, at)
  local poolName, id, _, json = unpack(request.jobs, at, at + 3)
  local pool, lane = poolNamed(poolName), describe(json).lane
  pool.fresh[id] = { at = at, run = run, epoch = run.counters.epoch, lane = lane }
  admit(pool, lane, id)
end

local function leaveLane(pool, laneName)
  local lane = pool.shares.lanes[laneName]
  lane.queued = lane.queued - 1
  pool.queued = pool.queued - 1
  if lane.queued + lane.parked == 0 then
    pool.shares.lanes[laneName] = nil
    pool.laneCount = pool.laneCount - 1
  end
end

-- Ends a job that has been taken. `deleteEnded` does the rest, for all of a batch's at once.
local function remove(pool, laneName, id, age)
  pool.endedAges[id] = age
  leaveLane(pool, laneName)
end

-- Jobs that end together are often the oldest, which one command takes. The others among those go back as they were.
local function takeOldest(active, count, ages)
  local oldest, others = call('RPOP', active, count) or {}, {}
  for i = #oldest, 1, -1 do
    if ages[oldest[i]] then ages[oldest[i]] = nil else others[#others + 1] = oldest[i] end
  end
  if #others > 0 then callInPieces('RPUSH', active, others) end
end

-- A job that began a moment ago is near the head of `active`, however many long calls are behind it.
local FEW_JOBS, MANY_JOBS, MOMENT_MS = 4, 512, 1000

-- An ended job is active, or back in `wait` because its lock lapsed.
local function deleteEnded(pool)
  if not next(pool.endedAges) then return end
  local ages, active, keys, count = pool.endedAges, pool.prefix .. 'active', {}, 0
  pool.endedAges = {}
  for id, age in pairs(ages) do
    keys[#keys + 1], count = pool.prefix .. id, count + 1
    if age >= request.unlockedMs then keys[#keys + 1] = pool.prefix .. id .. ':lock' end
  end
  -- Each piece repeats one key, and deleting that again does no harm.
  callInPieces('DEL', table.remove(keys), keys)
  if count >= FEW_JOBS and pool.queued <= MANY_JOBS then takeOldest(active, count, ages) end
  for id, age in pairs(ages) do
    local from = pool.queued > MANY_JOBS and age < MOMENT_MS and '1' or '-1'
    if call('LREM', active, from, id) == 0 then call('LREM', pool.prefix .. 'wait', '-1', id) end
  end
end

local function isHeld(poolName, id, _, fence)
  local pool = poolNamed(poolName)
  return not pool.endedAges[id] and call('HGET', pool.prefix .. id, 'fence') == fence
end

-- Ends a lease: the job is finished or, unless `ending` is just true, delayed.
local function release(poolName, id, lane, _, age, ending)
  local pool = pools[poolName]
  pool.freed = pool.freed + 1
  remove(pool, lane, id, age)
  if ending == true then return end
  local key = pool.prefix .. id
  local name = call('HGET', key, 'name')
  deleteEnded(pool)
  call('HSET', key, 'name', name, 'data', ending.data, 'timestamp', string.format('%d', ending.at))
  -- BullMQ keeps the low 12 bits of the score for ordering.
  call('ZADD', pool.prefix .. 'delayed', string.format('%d', ending.at * 4096), id)
  pool.hasNewDelay = true
end

-- Finding a job that nobody has taken would need a scan, so it is only marked, and goes when it comes up.
-- Gives whether there was such a job: its step may have ended in this very commit, or never have been queued.
local function drop(job)
  local pool = poolNamed(job.pool)
  deleteEnded(pool)
  local stored = call('HMGET', pool.prefix .. job.id, 'data', 'processedOn')
  if stored[2] then
    remove(pool, job.lane, job.id, request.now - stored[2])
  elseif stored[1] or pool.fresh[job.id] then
    call('HSET', pool.prefix .. job.id, 'dropped', 1)
    if pool.fresh[job.id] then pool.fresh[job.id].isDropped = true end
  end
  return stored[1] or pool.fresh[job.id]
end

-- Returns when the next delayed job is due, or 0.
local function promoteDelayed(pool)
  local key = pool.prefix .. 'delayed'
  for _, id in ipairs(call('ZRANGEBYSCORE', key, 0, string.format('%d', request.now * 4096), 'LIMIT', 0, 1000)) do
    call('ZREM', key, id)
    admit(pool, describe(call('HGET', pool.prefix .. id, 'data')).lane, id)
  end
  local score = call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  return score and math.floor(score / 4096) or 0
end

local function saveQueue(pool)
  unpark(pool)
  for id, job in pairs(pool.fresh) do
    local name, json = unpack(request.jobs, job.at + 2, job.at + 3)
    call('HSET', pool.prefix .. id, 'name', name, 'data', json, 'timestamp', now)
  end
  local left = {}
  for i = pool.nextPushed, #pool.pushed do left[#left + 1] = pool.pushed[i] end
  if #left > 0 then callInPieces('LPUSH', pool.prefix .. 'wait', left) end
  if #pool.activated > 0 then callInPieces('LPUSH', pool.prefix .. 'active', pool.activated) end
  local shares = cjson.encode(pool.shares)
  if shares ~= pool.stored then call('SET', pool.prefix .. 'shares', shares) end
  return #left > 0
end
