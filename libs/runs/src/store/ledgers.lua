#!lua flags=allow-oom
--[[
  Reserves, settles and charges model calls against one or more ledgers: a run's, and a key's for the day.

  KEYS     the ledgers (hashes of spentTokens, spentUsd, heldTokens, heldUsd, and a field for each reservation)
  ARGV[1]  a request, as JSON (see execution/budget.ts). Money is in billionths of a dollar.

  reserve  returns {'granted', output tokens, index of the ledger that lowered them if one did}, {'blocked'} by other
           reservations, or {'exceeded', index of the ledger}
  renew    extends a reservation's lease; returns nothing
  settle   returns 1 if the reservation had been charged as an orphan
  orphans  charges the reservations whose id starts with `id`, and returns them

  A reservation whose lease has lapsed counts as spent, but stays: its call may still be settled, or its step taken over.
]]
local ORPHANED = 'orphaned'
local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function add(key, account, tokens, usd)
  redis.call('HINCRBY', key, account .. 'Tokens', string.format('%d', tokens))
  redis.call('HINCRBY', key, account .. 'Usd', string.format('%d', usd))
end

local function charge(key, reservation, tokens, usd)
  add(key, reservation.hasLapsed and 'spent' or 'held', -reservation.tokens, -reservation.usd)
  add(key, 'spent', tokens, usd)
end

local function reservationsIn(key)
  local found, fields = {}, redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    if string.sub(fields[i + 1], 1, 1) == '{' then found[fields[i]] = cjson.decode(fields[i + 1]) end
  end
  return found
end

local function chargeLapsed(key)
  for id, reservation in pairs(reservationsIn(key)) do
    if not reservation.hasLapsed and reservation.expiresAt < now then
      charge(key, reservation, reservation.tokens, reservation.usd)
      reservation.hasLapsed = true
      redis.call('HSET', key, id, cjson.encode(reservation))
    end
  end
end

if request.action == 'settle' or request.action == 'renew' then
  for _, key in ipairs(KEYS) do
    local stored = redis.call('HGET', key, request.id)
    if stored == ORPHANED then return 1 end
    local reservation = stored and cjson.decode(stored)
    if reservation and request.action == 'settle' then
      charge(key, reservation, request.tokens, request.usd)
      redis.call('HDEL', key, request.id)
    elseif reservation then
      reservation.expiresAt = now + request.leaseMs
      redis.call('HSET', key, request.id, cjson.encode(reservation))
    end
  end
  return
end

-- Nobody will report what these calls used, so they cost what they reserved.
if request.action == 'orphans' then
  local charged, isListed = {}, {}
  for _, key in ipairs(KEYS) do
    for id, reservation in pairs(reservationsIn(key)) do
      if string.sub(id, 1, #request.id) == request.id then
        charge(key, reservation, reservation.tokens, reservation.usd)
        redis.call('HSET', key, id, ORPHANED)
        if not isListed[id] then table.insert(charged, cjson.encode(reservation)) end
        isListed[id] = true
      end
    end
  end
  return charged
end

local granted = redis.call('HGET', KEYS[1], request.id)
if granted and granted ~= ORPHANED then
  local reservation = cjson.decode(granted)
  return { 'granted', reservation.output, reservation.loweredBy }
end

local function outputFor(usd)
  return request.outputPrice > 0 and math.floor(usd / request.outputPrice) or math.huge
end

local output, loweredBy, ledgers = request.output, nil, {}
for i, key in ipairs(KEYS) do
  local stored = redis.call('HMGET', key, 'spentTokens', 'spentUsd', 'heldTokens', 'heldUsd')
  local limit = request.limits[i]
  local tokens = (limit.tokens or math.huge) - (stored[1] or 0) - request.input
  local usd = (limit.usd or math.huge) - (stored[2] or 0) - request.input * request.inputPrice
  local covered = math.min(tokens, outputFor(usd))
  if covered < output then output, loweredBy = covered, i - 1 end
  if usd < 0 or output < math.min(1, request.output) then return { 'exceeded', i - 1 } end
  ledgers[i] = { tokens = tokens - (stored[3] or 0), usd = usd - (stored[4] or 0) }
end
for i, key in ipairs(KEYS) do
  -- Rounded as above: multiplying back can come out a hair over, and the call would then wait for nobody.
  if output > ledgers[i].tokens or ledgers[i].usd < 0 or output > outputFor(ledgers[i].usd) then
    chargeLapsed(key)
    return { 'blocked' }
  end
end

local reservation = {
  model = request.model,
  isPriced = request.isPriced,
  output = output,
  loweredBy = loweredBy,
  tokens = request.input + output,
  usd = math.floor(request.input * request.inputPrice + output * request.outputPrice + 0.5),
  expiresAt = now + request.leaseMs,
}
for i, key in ipairs(KEYS) do
  redis.call('HSET', key, request.id, cjson.encode(reservation))
  add(key, 'held', reservation.tokens, reservation.usd)
  if request.limits[i].keepSeconds then redis.call('EXPIRE', key, request.limits[i].keepSeconds) end
end
return { 'granted', output, loweredBy }
