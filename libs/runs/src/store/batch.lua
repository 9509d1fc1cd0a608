--[[
  One round trip, and one fsync, for all that a process has to say: commits of many runs, then jobs for its free slots,
  then reads. It follows counters.lua, queues.lua, workers.lua, runs.lua, shared.lua and claims.lua.

  KEYS     on a cluster, two keys of the partition that never exist (see partitions.ts)
  ARGV[1]  the batch, as batch.ts packs it

  Returns a `PackedReply`, as MessagePack. A commit applies whole or not at all. A batch that is sent twice, because
  its reply was lost, commits once.
]]
local COMMIT_MEMBERS, LEASE_MEMBERS = 19, 6
local NONE = {}

-- One table serves each commit in turn. Its parts of the batch's lists begin where those of the one before it ended.
local commit = { lastLease = 0, lastJob = 0, lastSet = 0, lastAmount = 0, lastMember = 0 }

local function readCommit(at)
  local c = commit
  c.firstLease, c.firstJob, c.firstSet = c.lastLease + 1, c.lastJob + 1, c.lastSet + 1
  c.firstAmount, c.firstMember = c.lastAmount + 1, c.lastMember + 1
  c.run, c.epoch, c.maxSteps, c.steps, c.lines, c.events, c.bytes, c.workspace, c.extras,
    c.inputTokens, c.outputTokens, c.nanoUsd, c.unpricedCalls, c.estimatedCalls,
    c.lastLease, c.lastJob, c.lastSet, c.lastAmount, c.lastMember = unpack(request.commits, at, at + COMMIT_MEMBERS - 1)
  return c.extras or NONE
end

-- Which leases are lost, counted from 0. A late commit applies all the same, and leaves their jobs alone.
local function checkLeases()
  local leases, lost = request.leases, nil
  for i = commit.firstLease, commit.lastLease, LEASE_MEMBERS do
    if not isHeld(unpack(leases, i, i + 3)) then
      lost = lost or {}
      lost[#lost + 1], leases[i + 5] = (i - commit.firstLease) / LEASE_MEMBERS, false
    end
  end
  return lost
end

-- Why the commit cannot apply, or nil.
local function conflictOf(extras)
  local run = runAt(commit.run)
  saveFields(run)
  if extras.isNew then
    if run.counters then return { isOver = true } end
  elseif not run.counters or (commit.epoch and commit.epoch ~= run.counters.epoch) then
    return { isOver = true }
  end
  local lost = checkLeases()
  if lost and commit.epoch then return { lost = lost } end
  if extras.fields then
    local values = callInPieces('HMGET', run.key, extras.fields)
    for i = 1, #values do
      if values[i] ~= extras.values[i] then return { values = values } end
    end
  end
  for _, guard in ipairs(extras.guards or NONE) do
    if call('HGET', placed(guard[1]), guard[2]) ~= guard[3] then return { isStale = true } end
  end
  if extras.leavesFloor and not (run.counters.floorEnd and run.counters.events == extras.leavesFloor) then
    return { hasLostFloor = true }
  end
  if commit.maxSteps and run.counters and run.counters.steps + commit.steps > commit.maxSteps then
    return { steps = run.counters.steps }
  end
end

local function addCounts(counters)
  counters.commits, counters.steps = (counters.commits or 0) + 1, counters.steps + commit.steps
  counters.inputTokens = counters.inputTokens + commit.inputTokens
  counters.outputTokens = counters.outputTokens + commit.outputTokens
  counters.nanoUsd = counters.nanoUsd + commit.nanoUsd
  counters.unpricedCalls = counters.unpricedCalls + commit.unpricedCalls
  counters.estimatedCalls = counters.estimatedCalls + commit.estimatedCalls
  counters.bytes = (counters.bytes or 0) + commit.bytes
  count(MEMORY_KEY, commit.workspace, commit.bytes)
  for i = commit.firstAmount, commit.lastAmount, 2 do
    local place = request.amounts[i]
    amounts[place] = (amounts[place] or 0) + request.amounts[i + 1]
  end
end

-- Ends, adds and drops the commit's jobs, and counts how many the run has open.
local function changeJobs(run, extras)
  local opened, closed = extras.deferredMoves or 0, 0
  for i = commit.firstLease, commit.lastLease, LEASE_MEMBERS do
    local ending = request.leases[i + 5]
    if ending then release(unpack(request.leases, i, i + 5)) end
    -- A late commit's job was counted out when it was dropped or its epoch ended, or else is another worker's.
    if ending == true and commit.epoch then closed = closed + 1 end
  end
  for at = commit.firstJob, commit.lastJob, JOB_MEMBERS do
    enqueue(run, at)
    opened = opened + 1
  end
  for _, job in ipairs(extras.drops or NONE) do
    if drop(job) then closed = closed + 1 end
  end
  local counters = run.counters
  counters.open = extras.endsEpoch and opened or counters.open and counters.open + opened - closed
end

local function apply(extras)
  local run = runs[commit.run]
  if extras.isNew then
    run.counters = {
      epoch = 0, events = 0, steps = 0, attempts = 0, open = 0, commits = 0, bytes = 0,
      inputTokens = 0, outputTokens = 0, nanoUsd = 0, unpricedCalls = 0, estimatedCalls = 0,
    }
    run.watchers = extras.watcher
  end
  local counters = run.counters
  for _, command in ipairs(extras.commands or NONE) do call(command[1], placed(command[2]), unpack(command, 3)) end
  for i = commit.firstMember, commit.lastMember, 3 do changeMember(unpack(request.members, i, i + 2)) end
  if extras.claim then claimIdempotencyKey(extras.claim) end
  if extras.removes then
    count(MEMORY_KEY, commit.workspace, -(counters.bytes or 0))
    runs[commit.run] = { key = run.key }
    call('UNLINK', run.key)
    return
  end
  run.isChanged, run.firstSet, run.lastSet = true, commit.firstSet, commit.lastSet
  if extras.deletes then callInPieces('HDEL', run.key, extras.deletes) end
  if extras.unanswered then changeUnanswered(run.key, extras.unanswered) end
  if extras.leavesFloor then counters.floorEnd = nil end
  if commit.events > 0 then addEvents(run, commit.lines, commit.events) end
  if extras.endsEpoch then counters.epoch, run.hasEndedEpoch = counters.epoch + 1, true end
  if extras.hasNewStatus then run.hasNewStatus = true end
  addCounts(counters)
  changeJobs(run, extras)
  local cost = extras.countsCost
  if cost then
    count(cost.key, cost.usd, cost.weight * counters.nanoUsd)
    count(cost.key, cost.unpriced, cost.weight * counters.unpricedCalls)
  end
  return extras.wantsFloor and (extras.leavesFloor or counters.open == 1) and giveFloor(run, extras.wantsFloor)
end

local function beginAttempt(run, path, attempt)
  if attempt then addEvents(run, string.format('step.started {"node":%s,"attempt":%d}', cjson.encode(path), attempt), 1) end
  run.counters.attempts = run.counters.attempts + 1
  run.isChanged = true
end

local function discard(pool, key, lane)
  call('DEL', key, key .. ':lock')
  leaveLane(pool, lane)
end

-- A job that is taken by the batch that made it is one write. Its worker has its data and its task already.
local function claimFresh(pool, id)
  local job = pool.fresh[id]
  local run, key = job.run, pool.prefix .. id
  pool.fresh[id] = nil
  if job.isDropped or run.counters.epoch ~= job.epoch then return discard(pool, key, job.lane) end
  pool.activated[#pool.activated + 1] = id
  local name, json, path = unpack(request.jobs, job.at + 2, job.at + 4)
  call('HSET', key, 'name', name, 'data', json, 'timestamp', now, 'fence', request.fence, 'processedOn', now)
  beginAttempt(run, path, describe(json).attempts + 1)
  return (job.at - 1) / JOB_MEMBERS
end

-- A new run is small and the worker will need all of it; later it needs only the task.
local function fieldsFor(run, path)
  if run.isSentWhole then return end
  if run.lastSet > 0 then saveFields(run) end
  run.isSentWhole = run.counters.attempts == 1
  if run.isSentWhole then return call('HGETALL', run.key) end
  local task = 't:' .. path
  return { task, call('HGET', run.key, task) }
end

-- Makes a job active and announces its attempt, unless its run has moved on.
local function claim(pool, id)
  if pool.fresh[id] then return claimFresh(pool, id) end
  local key = pool.prefix .. id
  local json, queuedAt, starts, isDropped, heldBy, takenAt = unpack(call('HMGET', key, 'data', 'timestamp', 'ats', 'dropped', 'fence', 'processedOn'))
  -- Deleted by hand. Failing here would fail every batch that met it.
  if not json then return end
  local data, runId, epoch, path = describe(json), string.match(id, '^(%x+)%-(%d+)%-(.*)')
  local run = runAt(data.runs .. runId)
  if isDropped or not run.counters or run.counters.epoch ~= tonumber(epoch) then return discard(pool, key, data.lane) end

  pool.activated[#pool.activated + 1] = id
  if heldBy and mayStillBeHeld(key, heldBy, takenAt) then return end

  starts = heldBy and (starts or 1) + 1 or 1
  call('HSET', key, 'fence', request.fence, 'processedOn', now)
  if starts > 1 then call('HSET', key, 'ats', starts) end
  beginAttempt(run, path, (starts > 1 or not (data.deadline or data.wasPutBack)) and data.attempts + starts)
  return { id, json, tonumber(queuedAt), starts, fieldsFor(run, path) }
end

-- The oldest jobs, at most so many: first those in `wait`, then those that this batch has added.
local function nextJobs(pool, most)
  local ids = not pool.isWaitEmpty and call('RPOP', pool.prefix .. 'wait', most) or {}
  pool.isWaitEmpty = pool.isWaitEmpty or #ids < most
  while #ids < most and pool.pushed[pool.nextPushed] do
    ids[#ids + 1] = pool.pushed[pool.nextPushed]
    pool.nextPushed = pool.nextPushed + 1
  end
  return ids
end

-- A heavy lane's further jobs are parked, so another lane's job is among the newest.
local NEWEST_JOBS = 32

local function nextLightJob(pool, heavy)
  local hasLightLane = false
  for name in pairs(pool.shares.lanes) do hasLightLane = hasLightLane or not heavy[name] end
  if not hasLightLane then return end
  local function isLight(id)
    if pool.fresh[id] then return not heavy[pool.fresh[id].lane] end
    local data = call('HGET', pool.prefix .. id, 'data')
    return data and not heavy[describe(data).lane]
  end
  local newest = call('LRANGE', pool.prefix .. 'wait', 0, NEWEST_JOBS - 1)
  for i = #newest, 1, -1 do
    if isLight(newest[i]) then return call('LREM', pool.prefix .. 'wait', 1, newest[i]) and newest[i] end
  end
  for i = pool.nextPushed, #pool.pushed do
    if isLight(pool.pushed[i]) then return table.remove(pool.pushed, i) end
  end
end

local function take(wanted)
  local delivery = { jobs = {} }
  if not (wanted.polls or pools[wanted.pool]) then return delivery end
  local pool = poolNamed(wanted.pool)
  if wanted.slots then
    noteContact()
    countSlots(pool, wanted.slots)
  end
  if wanted.polls or pool.hasNewDelay then delivery.nextDueAt = promoteDelayed(pool) end
  delivery.ended = pool.freed
  local free = wanted.isClosing and 0 or wanted.free + pool.freed
  local forAnyLane = free - (wanted.reserve and wanted.reserve.count or 0)
  local jobs, tried = delivery.jobs, 0
  unpark(pool)
  -- Jobs of cancelled runs are thrown away as they come up; the bound keeps a heap of them from holding Redis.
  while #jobs < free and tried < free + 1000 do
    local ids = #jobs < forAnyLane and nextJobs(pool, forAnyLane - #jobs) or { nextLightJob(pool, wanted.reserve.heavy) }
    if #ids == 0 then break end
    tried = tried + #ids
    for _, id in ipairs(ids) do
      local job = claim(pool, id)
      if job then jobs[#jobs + 1] = job else unpark(pool) end
    end
  end

  pool.hasWorkLeft = pool.pushed[pool.nextPushed] ~= nil or (not pool.isWaitEmpty and call('LLEN', pool.prefix .. 'wait') > 0)
  call((pool.hasWorkLeft or wanted.isClosing) and 'SREM' or 'SADD', pool.prefix .. 'idle', request.owner)
  if pool.hasWorkLeft and wanted.reserve then pool.spare = request.owner end
  delivery.hasMore, delivery.isBusy = pool.hasWorkLeft, pool.laneCount > 0
  return delivery
end

-- A process that has slept through a migration must write nothing.
if (call('HGET', placed('gb:meta'), 'format') or request.format) ~= request.format then
  return redis.error_reply('FORMAT the stored format has changed')
end

local reply = { commits = {}, deliveries = {}, reads = {} }

if #request.commits > 0 then
  local receiptKey = placed('gb:receipt:' .. request.owner)
  local receipt = call('GET', receiptKey)
  local label = request.batch .. ':'
  local earlier = receipt and string.sub(receipt, 1, #label) == label and string.sub(receipt, #label + 1)
  local verdicts = {}
  for i = 1, #request.commits / COMMIT_MEMBERS do
    if earlier then
      reply.commits[i] = string.sub(earlier, i, i) == '+' or { isStale = true }
    else
      local extras = readCommit((i - 1) * COMMIT_MEMBERS + 1)
      local conflict = conflictOf(extras)
      reply.commits[i] = conflict or apply(extras) or true
      verdicts[i] = conflict and '-' or '+'
    end
  end
  if not earlier then call('SET', receiptKey, label .. table.concat(verdicts), 'EX', 86400) end
end

for _, pool in pairs(pools) do deleteEnded(pool) end
for i, wanted in ipairs(request.jobRequests) do reply.deliveries[i] = take(wanted) end

saveRuns()
savePools()
saveShared()

for i, read in ipairs(request.reads) do reply.reads[i] = callInPieces('HMGET', placed(read[1]), read[2]) end
return cmsgpack.pack(reply)
