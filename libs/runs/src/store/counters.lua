#!lua flags=allow-oom
--[[
  A run's counters, as counters.ts describes them. Every commit writes them, and with their names they would be an eighth
  of what Redis logs.

  This begins each script that reads them. All of those run on a full Redis too. Otherwise no accepted run could end, be
  cancelled or leave, and nothing would free it.
]]
local function decodeCounters(json)
  local c = cjson.decode(json)
  if c.epoch then return c end
  return {
    epoch = c[1], events = c[2], steps = c[3], attempts = c[4], commits = c[5], bytes = c[6],
    inputTokens = c[7], outputTokens = c[8], nanoUsd = c[9], unpricedCalls = c[10], estimatedCalls = c[11],
    open = c[12], floors = c[13], floorEnd = c[14],
  }
end

-- cjson takes twice as long, as it writes every number as a fraction.
local function encodeCounters(c)
  local floors = c.floors and string.format(c.floorEnd and ',%d,%d' or ',%d', c.floors, c.floorEnd) or ''
  return string.format(
    '[%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%s%s]',
    c.epoch, c.events, c.steps, c.attempts, c.commits or 0, c.bytes or 0,
    c.inputTokens, c.outputTokens, c.nanoUsd, c.unpricedCalls, c.estimatedCalls,
    c.open and string.format('%d', c.open) or 'false', floors
  )
end
