--[[
  A run's hash and event stream, as batch.lua uses them. What a batch does to a run is gathered, and written once.
  Values pass through as opaque strings: cjson would change them.
]]
local runs = {}

local function runAt(name)
  local run = runs[name]
  if run then return run end
  local key = placed(name)
  local stored = call('HMGET', key, 'counters', 'watchers')
  run = {
    name = name, key = key, counters = stored[1] and decodeCounters(stored[1]), watchers = stored[2],
    firstSet = 1, lastSet = 0, lines = false, isChanged = false,
  }
  runs[name] = run
  return run
end

-- A commit's fields wait to be written with the counters, unless something is to read them first.
local function saveFields(run)
  if not run.isChanged then return end
  local from, to = run.firstSet, run.lastSet
  while to - from >= MOST_ARGUMENTS do
    call('HSET', run.key, unpack(request.sets, from, from + MOST_ARGUMENTS - 1))
    from = from + MOST_ARGUMENTS
  end
  call('HSET', run.key, 'counters', encodeCounters(run.counters), unpack(request.sets, from, to))
  run.isChanged, run.firstSet, run.lastSet = false, 1, 0
end

local messages = {}

-- Each API process gets one message, with the news of every run that it watches.
local function saveEvents(run)
  local lines, lastId = table.concat(run.lines, '\n'), string.format('%d', run.counters.events)
  run.lines = false
  call('XADD', run.key .. ':events', lastId, 'e', lines)
  if not run.watchers or not (run.hasNewStatus or string.find(run.watchers, '=events', 1, true)) then return end
  for channel, wants in string.gmatch(run.watchers, '(%S+)=(%a+)') do
    if wants == 'events' or run.hasNewStatus then
      messages[channel] = messages[channel] or {}
      table.insert(messages[channel], run.name .. '\t' .. lastId .. '\t' .. lines)
    end
  end
end

-- Clients may have been sent any of the ids that a floor has set aside, so those are never used for something else.
local function takeFloorAway(run)
  if run.lines then saveEvents(run) end
  run.counters.events, run.counters.floorEnd = run.counters.floorEnd, nil
end

local function giveFloor(run, ids)
  if run.counters.floorEnd then takeFloorAway(run) end
  run.counters.floorEnd = run.counters.events + ids
  run.counters.floors = (run.counters.floors or 0) + 1
  local channels = {}
  for channel in string.gmatch(run.watchers or '', '(%S+)=events') do table.insert(channels, channel) end
  return { lastId = run.counters.events, channels = channels }
end

local function addEvents(run, lines, count)
  if run.counters.floorEnd then takeFloorAway(run) end
  if run.lines then run.lines[#run.lines + 1] = lines else run.lines = { lines } end
  run.counters.events = run.counters.events + count
  run.isChanged = true
end

local function changeUnanswered(key, changes)
  local unanswered = cjson.decode(call('HGET', key, 'unanswered') or '{}')
  for path, node in pairs(changes) do unanswered[path] = node or nil end
  if next(unanswered) then call('HSET', key, 'unanswered', cjson.encode(unanswered)) else call('HDEL', key, 'unanswered') end
end

-- Redis sets 4 KB aside for a stream, which is half of what a small run holds. A copy takes only what it needs.
local SMALL_RUN_BYTES = 8192

local function shrinkEvents(run)
  if run.counters.bytes > SMALL_RUN_BYTES then return end
  local events = run.key .. ':events'
  if call('COPY', events, run.key .. ':c', 'REPLACE') == 1 then call('RENAME', run.key .. ':c', events) end
end

local function saveRuns()
  for _, run in pairs(runs) do
    saveFields(run)
    if run.lines then saveEvents(run) end
    if run.hasEndedEpoch then shrinkEvents(run) end
  end
  for channel, news in pairs(messages) do call('SPUBLISH', placed(channel), table.concat(news, '\30')) end
end
