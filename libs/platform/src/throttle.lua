--[[
  Admits a call under the limits of several scopes at once, or under none. Follows sliding-window.lua.

  KEYS  five for each scope: its window of calls, its state (hash), its leases by expiry, its queue by priority and
        arrival, and its queue by when each waiter is due back
  ARGV[1]  JSON: {action, id, waiter, isBatch, mayBurst, tokens, likelyTokens, heldMs, leaseMs,
           scopes: [{requests?, tokens?, concurrency?}]}
           "admit" asks for a permit, "renew" keeps its lease, "release" ends it with the tokens that were really used,
           and "leave" takes a waiter out of the queue. Each is harmless when sent twice.

  Returns the milliseconds after which to ask again, or 0.
]]
-- A second more than the vendor's minute, since calls reach it a little later than they are admitted, and unevenly.
local WINDOW_MS = 61000
-- How far a pace may fall behind and still be caught up, so that late wake-ups cost no throughput.
local CATCH_UP_MS = 1000
-- Room that has stood unused this long goes to whoever asks: the waiters ahead may have been cancelled.
local IDLE_MS = 500
local OVERDUE_MS = 2000
local MIN_WAIT_MS, MAX_QUEUE_WAIT_MS = 20, 30000
-- Tokens come back early when a call uses less than it reserved.
local TOKEN_RECHECK_MS = 1000
local BATCH_RANKS_FROM = 1e14

local call = cjson.decode(ARGV[1])
local pace_name = call.isBatch and 'batch_' or 'interactive_'

-- Batch work leaves a few calls, and a twentieth of the tokens, for interactive calls to take at once.
local function batch_limit(name, limit)
  return name == 'tokens' and limit * 0.95 or limit - math.min(5, math.floor(limit / 15))
end

local function burst_ms(name, limit)
  if call.isBatch then return 0 end
  if call.mayBurst then return WINDOW_MS end
  return name == 'tokens' and WINDOW_MS / 4 or math.max(5000, 5 * WINDOW_MS / limit)
end

local function read(scope, field) return tonumber(redis.call('HGET', scope.state, field)) end
local function write(scope, field, value) redis.call('HSET', scope.state, field, string.format('%.3f', value)) end
local function average(scope, field, value) write(scope, field, 0.8 * (read(scope, field) or value) + 0.2 * value) end
local function limit_of(scope, name) return call.isBatch and batch_limit(name, scope[name]) or scope[name] end

-- A pace is the time at which the calls so far would have been spread out. Every call holds batch work back.
local function advance(scope, name, amount)
  local function push(field, limit)
    local from = math.max(read(scope, field) or 0, amount < 0 and 0 or now - CATCH_UP_MS)
    write(scope, field, from + amount * WINDOW_MS / limit)
  end
  push('batch_' .. name, batch_limit(name, scope[name]))
  if not call.isBatch then push('interactive_' .. name, scope[name]) end
end

local function set_tokens(scope, id, tokens)
  write(scope, 'tokens', (read(scope, 'tokens') or 0) + tokens - (read(scope, 't:' .. id) or 0))
  redis.call('HDEL', scope.state, 't:' .. id, 'likely:' .. id)
  if tokens > 0 then write(scope, 't:' .. id, tokens) end
end

local function leave(scope, waiter)
  redis.call('ZREM', scope.queue, waiter)
  redis.call('ZREM', scope.due, waiter)
end

local function expire_old(scope)
  slide(scope.window, WINDOW_MS, function(id) set_tokens(scope, id, 0) end)
  redis.call('ZREMRANGEBYSCORE', scope.leases, '-inf', now)
  for _, waiter in ipairs(redis.call('ZRANGEBYSCORE', scope.due, '-inf', now - OVERDUE_MS)) do leave(scope, waiter) end
end

-- Calls that may burst keep no pace, so one is due when an earlier call has left the window for it and each ahead of it.
local function longest_queue_wait(scope, rank)
  if call.isBatch or not call.mayBurst or not scope.requests then return MAX_QUEUE_WAIT_MS end
  local index = math.max(0, redis.call('ZCARD', scope.window) + rank - scope.requests)
  local called_at = redis.call('ZRANGE', scope.window, index, index, 'WITHSCORES')[2] or now
  return math.min(called_at + WINDOW_MS - now, MAX_QUEUE_WAIT_MS)
end

-- How long a call with `rank` others ahead of it should wait for this scope, or 0.
local function wait_for(scope, rank)
  local is_blocked = call.isBatch and redis.call('ZCOUNT', scope.queue, 0, BATCH_RANKS_FROM) > 0
  local wait, ms_a_call = 0, 0
  local function check(name, amount, usual, used, weight_of, longest)
    local limit = limit_of(scope, name)
    local interval = usual * WINDOW_MS / limit
    local paced_at = (read(scope, pace_name .. name) or 0) - burst_ms(name, limit) + math.min(rank * interval, IDLE_MS)
    local at = math.max(paced_at, room_at(scope.window, WINDOW_MS, used + math.min(amount, limit) - limit, weight_of))
    is_blocked = is_blocked or at > now
    wait, ms_a_call = math.max(wait, math.min(at - now, longest)), math.max(ms_a_call, interval)
  end
  if scope.requests then check('requests', 1, 1, redis.call('ZCARD', scope.window), one, WINDOW_MS) end
  if scope.tokens then
    local function tokens_of(id) return read(scope, 't:' .. id) or 0 end
    local usual = read(scope, 'usual_tokens') or math.min(call.likelyTokens, scope.tokens / 60)
    check('tokens', call.tokens, usual, read(scope, 'tokens') or 0, tokens_of, TOKEN_RECHECK_MS)
  end
  if scope.concurrency then
    local limit = limit_of(scope, 'concurrency')
    local free = limit - redis.call('ZCARD', scope.leases)
    local interval = (read(scope, 'usual_ms') or math.max(100, now - (read(scope, 'since') or now))) / limit
    if free <= 0 or (rank >= free and now - (read(scope, 'full_at') or 0) < IDLE_MS) then
      is_blocked, wait = true, math.max(wait, math.min(interval / 4, 250))
    end
    ms_a_call = math.max(ms_a_call, interval)
  end
  if not is_blocked then return 0 end
  -- Back at half the likely time, so that a wrong guess costs another look and not an idle vendor.
  return math.ceil(math.max(MIN_WAIT_MS, wait, math.min(wait + rank * ms_a_call / 2, longest_queue_wait(scope, rank))))
end

local function admit(scopes)
  local longest = 0
  for _, scope in ipairs(scopes) do
    expire_old(scope)
    if redis.call('ZSCORE', scope.window, call.id) or redis.call('ZSCORE', scope.leases, call.id) then return 0 end
    scope.place = redis.call('ZSCORE', scope.queue, call.waiter)
      or string.format('%d', now + (call.isBatch and BATCH_RANKS_FROM or 0))
    local rank = redis.call('ZRANK', scope.queue, call.waiter) or redis.call('ZCOUNT', scope.queue, 0, scope.place)
    scope.wait = wait_for(scope, rank)
    longest = math.max(longest, scope.wait)
  end
  for _, scope in ipairs(scopes) do
    if scope.wait == 0 then
      leave(scope, call.waiter)
    else
      redis.call('ZADD', scope.queue, scope.place, call.waiter)
      redis.call('ZADD', scope.due, now + longest, call.waiter)
    end
  end
  if longest > 0 then return longest end
  for _, scope in ipairs(scopes) do
    if scope.requests or scope.tokens then redis.call('ZADD', scope.window, now, call.id) end
    if scope.requests then advance(scope, 'requests', 1) end
    if scope.tokens then
      local likely = math.min(call.likelyTokens, scope.tokens)
      set_tokens(scope, call.id, math.min(call.tokens, scope.tokens))
      write(scope, 'likely:' .. call.id, likely)
      advance(scope, 'tokens', likely)
    end
    if scope.concurrency then
      redis.call('ZADD', scope.leases, now + call.leaseMs, call.id)
      redis.call('HSETNX', scope.state, 'since', now)
    end
  end
  return 0
end

local function release(scope)
  local likely = scope.tokens and read(scope, 'likely:' .. call.id)
  if likely then
    set_tokens(scope, call.id, call.tokens)
    advance(scope, 'tokens', call.tokens - likely)
    average(scope, 'usual_tokens', call.tokens)
  end
  if scope.concurrency and redis.call('ZREM', scope.leases, call.id) == 1 then
    local was_full = redis.call('ZCARD', scope.leases) + 1 >= batch_limit('concurrency', scope.concurrency)
    if was_full then write(scope, 'full_at', now) end
    average(scope, 'usual_ms', call.heldMs)
  end
end

for index, scope in ipairs(call.scopes) do
  scope.window, scope.state, scope.leases, scope.queue, scope.due = unpack(KEYS, index * 5 - 4, index * 5)
  if call.action == 'release' then release(scope) end
  if call.action == 'renew' then redis.call('ZADD', scope.leases, 'XX', now + call.leaseMs, call.id) end
  if call.action == 'leave' then leave(scope, call.waiter) end
end
local wait = call.action == 'admit' and admit(call.scopes) or 0
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, 2 * WINDOW_MS) end
return wait
