--[[
  One round trip, and one fsync, for all that a process has to say: commits of many runs, then jobs for its free slots,
  then reads. It follows queues.lua and runs.lua.

  ARGV[1]  an `ExchangeRequest` (see protocol.ts), as MessagePack

  Returns an `ExchangeReply`, as MessagePack. A commit applies whole or not at all. A batch that is sent twice, because
  its reply was lost, commits once.
]]
local counts = {}

local function count(key, name, amount)
  counts[key] = counts[key] or {}
  counts[key][name] = (counts[key][name] or 0) + amount
end

-- Why a commit cannot apply, or nil.
local function objection(commit)
  local run = runAt(commit.run)
  if commit.isNew then
    if run.head then return { isOver = true } end
  elseif not run.head or (commit.epoch and commit.epoch ~= run.head[EPOCH]) then
    return { isOver = true }
  end
  local lost
  for _, lease in ipairs(commit.leases or {}) do
    lease.isHeld = isHeld(lease)
    if not lease.isHeld and commit.epoch then
      lost = lost or {}
      table.insert(lost, lease.fence)
    end
  end
  if lost then return { lost = lost } end
  if commit.fields then
    local values = callInPieces('HMGET', commit.run, commit.fields)
    for i, value in ipairs(values) do
      if value ~= commit.values[i] then return { values = values } end
    end
  end
  for _, guard in ipairs(commit.guards or {}) do
    if call('HGET', guard[1], guard[2]) ~= guard[3] then return { isStale = true } end
  end
  if commit.maxSteps and run.head and run.head[STEPS] + commit.steps > commit.maxSteps then
    return { steps = run.head[STEPS] }
  end
end

local function apply(commit)
  local run = runs[commit.run]
  if commit.isNew then
    run.head = { 0, 0, 0, 0, 0, 0, 0, 0, 0 }
    run.watchers = commit.watcher
    if commit.watcher then call('HSET', commit.run, 'watchers', commit.watcher) end
  end
  local head = run.head
  for _, command in ipairs(commit.commands or {}) do call(unpack(command)) end
  if commit.removes then
    runs[commit.run] = {}
    return call('UNLINK', commit.run)
  end
  if commit.sets then callInPieces('HSET', commit.run, commit.sets) end
  if commit.deletes then callInPieces('HDEL', commit.run, commit.deletes) end
  if commit.lines then addEvents(run, commit.lines, commit.events) end
  if commit.endsEpoch then head[EPOCH] = head[EPOCH] + 1 end
  head[STEPS] = head[STEPS] + (commit.steps or 0)
  for i, amount in ipairs(commit.spending or {}) do head[ATTEMPTS + i] = head[ATTEMPTS + i] + amount end
  run.isChanged = true
  run.hasNewStatus = run.hasNewStatus or commit.hasNewStatus

  for _, lease in ipairs(commit.leases or {}) do
    if lease.ends and lease.isHeld then release(lease) end
  end
  for _, job in ipairs(commit.jobs or {}) do enqueue(job) end
  for _, job in ipairs(commit.drops or {}) do drop(job) end
  for key, amounts in pairs(commit.counts or {}) do
    for name, amount in pairs(amounts) do count(key, name, amount) end
  end
  local cost = commit.countsCost
  if cost then
    count(cost.key, cost.usd, cost.weight * head[NANO_USD])
    count(cost.key, cost.unpriced, cost.weight * head[UNPRICED])
  end
end

-- Locks a job that has just become active and announces its attempt, unless its run has moved on.
local function claim(pool, id, fence)
  local key = pool.prefix .. id
  local stored = pool.fresh[id] or call('HMGET', key, 'data', 'timestamp', 'ats', 'dropped')
  -- Deleted by hand. Failing here would fail every batch that met it.
  if not stored[1] then
    call('LREM', pool.prefix .. 'active', 1, id)
    return
  end
  local data = cjson.decode(stored[1])
  local run = runAt(data.run)
  if stored[4] or not run.head or run.head[EPOCH] ~= data.epoch then return remove(pool, data.lane, id) end

  local starts = (stored[3] or 0) + 1
  call('HSET', key, 'fence', fence, 'ats', starts, 'processedOn', now)
  call('SET', key .. ':lock', fence, 'PX', request.lockMs)
  if starts > 1 or not data.deadline then
    addEvents(run, 'step.started {"node":' .. cjson.encode(data.path) .. ',"attempt":' .. data.attempts + starts .. '}', 1)
  end
  run.head[ATTEMPTS] = run.head[ATTEMPTS] + 1
  run.isChanged = true
  -- A new run is small and the worker will need all of it; later it needs only the task.
  local task = 't:' .. data.path
  local fields = run.head[ATTEMPTS] == 1 and call('HGETALL', data.run) or { task, call('HGET', data.run, task) }
  return { id = id, fence = fence, data = stored[1], queuedAt = tonumber(stored[2]), starts = starts, fields = fields }
end

local function take(wish)
  local delivery = { jobs = {} }
  if not (wish.polls or pools[wish.pool]) then return delivery end
  local pool = poolNamed(wish.pool)
  if wish.slots then countSlots(pool, wish.slots) end
  if wish.polls or pool.hasNewDelay then delivery.nextDueAt = promoteDelayed(pool) end
  local free = wish.isClosing and 0 or wish.free + pool.freed
  pool.hasWork = true
  unpark(pool)
  -- Jobs of cancelled runs are thrown away as they come up; the bound keeps a heap of them from holding Redis.
  for turn = 1, free + 1000 do
    if #delivery.jobs >= free then
      pool.hasWork = call('LLEN', pool.prefix .. 'wait') > 0
      break
    end
    local id = call('LMOVE', pool.prefix .. 'wait', pool.prefix .. 'active', 'RIGHT', 'LEFT')
    if not id then
      pool.hasWork = false
      break
    end
    local job = claim(pool, id, request.owner .. '.' .. request.batch .. '.' .. turn .. wish.pool)
    if job then table.insert(delivery.jobs, job) else unpark(pool) end
  end
  return delivery
end

local reply = { commits = {}, deliveries = {}, reads = {} }

if #request.commits > 0 then
  local receiptKey = 'gb:receipt:' .. request.owner
  local receipt = call('GET', receiptKey)
  local label = request.batch .. ':'
  local earlier = receipt and string.sub(receipt, 1, #label) == label and string.sub(receipt, #label + 1)
  local verdicts = {}
  for i, commit in ipairs(request.commits) do
    if earlier then
      reply.commits[i] = string.sub(earlier, i, i) == '+' or { isStale = true }
    else
      local refusal = objection(commit)
      if not refusal then apply(commit) end
      reply.commits[i] = refusal or true
      verdicts[i] = refusal and '-' or '+'
    end
  end
  if not earlier then call('SET', receiptKey, label .. table.concat(verdicts), 'EX', 86400) end
end

for i, wish in ipairs(request.wishes) do reply.deliveries[i] = take(wish) end

saveRuns()
savePools()
for key, totals in pairs(counts) do
  for name, amount in pairs(totals) do
    if amount ~= 0 then call('HINCRBY', key, name, string.format('%d', amount)) end
  end
end

for i, read in ipairs(request.reads) do reply.reads[i] = callInPieces('HMGET', read[1], read[2]) end
return cmsgpack.pack(reply)
