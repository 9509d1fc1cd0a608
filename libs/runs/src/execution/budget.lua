--[[
  Reserves, settles and charges model calls against one or more ledgers: a run's, and a key's for the day.

  KEYS     the ledgers (hashes of spentTokens, spentUsd, heldTokens, heldUsd, and a field for each reservation)
  ARGV[1]  a request, as JSON (see budget.ts). Money is in billionths of a dollar.

  reserve  returns {'granted', output tokens}, {'blocked'} by other reservations, or {'exceeded', index of the ledger}
  settle   returns nothing
  orphans  charges the reservations whose id starts with `id`, and returns them
]]
local request = cjson.decode(ARGV[1])

local function add(key, name, amount)
  redis.call('HINCRBY', key, name, string.format('%d', amount))
end

local function close(key, id, reservation, tokens, usd)
  redis.call('HDEL', key, id)
  add(key, 'heldTokens', -reservation.tokens)
  add(key, 'heldUsd', -reservation.usd)
  add(key, 'spentTokens', tokens)
  add(key, 'spentUsd', usd)
end

-- Nobody will report what these calls used, so they cost what they reserved.
local function charge(key, isOrphan)
  local charged = {}
  local fields = redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    local reservation = string.sub(fields[i + 1], 1, 1) == '{' and cjson.decode(fields[i + 1])
    if reservation and isOrphan(fields[i], reservation) then
      close(key, fields[i], reservation, reservation.tokens, reservation.usd)
      table.insert(charged, fields[i + 1])
    end
  end
  return charged
end

if request.action == 'settle' then
  for _, key in ipairs(KEYS) do
    local stored = redis.call('HGET', key, request.id)
    if stored then close(key, request.id, cjson.decode(stored), request.tokens, request.usd) end
  end
  return
end

if request.action == 'orphans' then
  local charged
  for _, key in ipairs(KEYS) do
    charged = charge(key, function(id) return string.sub(id, 1, #request.id) == request.id end)
  end
  return charged
end

local granted = redis.call('HGET', KEYS[1], request.id)
if granted then return { 'granted', cjson.decode(granted).output } end

local output, ledgers = request.output, {}
for i, key in ipairs(KEYS) do
  local stored = redis.call('HMGET', key, 'spentTokens', 'spentUsd', 'heldTokens', 'heldUsd')
  local limit = request.limits[i]
  local tokens = (limit.tokens or math.huge) - (stored[1] or 0) - request.input
  local usd = (limit.usd or math.huge) - (stored[2] or 0) - request.input * request.inputPrice
  output = math.min(output, tokens, request.outputPrice > 0 and math.floor(usd / request.outputPrice) or output)
  if usd < 0 or output < math.min(1, request.output) then return { 'exceeded', i - 1 } end
  ledgers[i] = { tokens = tokens - (stored[3] or 0), usd = usd - (stored[4] or 0) }
end
for i, key in ipairs(KEYS) do
  if output > ledgers[i].tokens or output * request.outputPrice > ledgers[i].usd then
    charge(key, function(_, reservation) return reservation.expiresAt < request.now end)
    return { 'blocked' }
  end
end

local reservation = {
  model = request.model,
  isPriced = request.isPriced,
  output = output,
  tokens = request.input + output,
  usd = math.floor(request.input * request.inputPrice + output * request.outputPrice + 0.5),
  expiresAt = request.expiresAt,
}
for i, key in ipairs(KEYS) do
  redis.call('HSET', key, request.id, cjson.encode(reservation))
  add(key, 'heldTokens', reservation.tokens)
  add(key, 'heldUsd', reservation.usd)
  if request.limits[i].keepSeconds then redis.call('EXPIRE', key, request.limits[i].keepSeconds) end
end
return { 'granted', output }
