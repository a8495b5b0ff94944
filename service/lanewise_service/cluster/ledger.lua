-- The ledger's changes, each atomic and safe to repeat. ARGV: the key prefix, the job retention in seconds, the
-- name of a change, and its arguments.
--
--   unit:KEY     hash: a compile that is wanted (request, queue, attempts, sent, and owner while it runs)
--   waiters:KEY  set: who wants it, as "job:ID/POSITION" or "reply:ID"
--   due          sorted set: when each unit is next looked at, which for a running one is when its lease ends
--   job:ID       hash: owner, created, a count for each state, and each position's label, state, body and unit
--   reply:ID     list: the outcome for a client that is waiting
--   unfinished   the number of items of all jobs that are queued or running; unfinished:OWNER counts one owner's

local prefix, retention = ARGV[1], ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local due, unfinished = prefix .. 'due', prefix .. 'unfinished'
local RESEND_SECONDS, REPLY_SECONDS = 300, 300

local function unit(key) return prefix .. 'unit:' .. key end
local function waiters(key) return prefix .. 'waiters:' .. key end
local function is_open(state) return state == 'queued' or state == 'running' end

local function expire_if_finished(job)
  local counts = redis.call('HMGET', job, 'queued', 'running')
  if (counts[1] or 0) + (counts[2] or 0) == 0 then redis.call('EXPIRE', job, retention) end
end

local function move_item(job, position, state, body)
  local old = redis.call('HGET', job, 'state:' .. position)
  if not is_open(old) then return end
  redis.call('HSET', job, 'state:' .. position, state, 'body:' .. position, body or '')
  redis.call('HINCRBY', job, old, -1)
  redis.call('HINCRBY', job, state, 1)
  if not is_open(state) then
    redis.call('DECR', unfinished)
    local owner = redis.call('HGET', job, 'owner')
    if owner then redis.call('DECR', unfinished .. ':' .. owner) end
    expire_if_finished(job)
  end
end

local function tell_waiters(key, state, body)
  for _, waiter in ipairs(redis.call('SMEMBERS', waiters(key))) do
    local job, position = string.match(waiter, '^(job:.+)/(%d+)$')
    if job then
      move_item(prefix .. job, position, state, body)
    elseif body then
      redis.call('RPUSH', prefix .. waiter, state .. ' ' .. body)
      redis.call('EXPIRE', prefix .. waiter, REPLY_SECONDS)
    end
  end
end

local function drop(key)
  redis.call('DEL', unit(key), waiters(key))
  redis.call('ZREM', due, key)
end

-- Identical requests share a unit. Returns its state.
local function join(key, waiter, queue, request)
  if redis.call('EXISTS', unit(key)) == 0 then
    redis.call('HSET', unit(key), 'request', request, 'queue', queue, 'attempts', 0, 'sent', 0)
    redis.call('ZADD', due, now, key)
  end
  redis.call('SADD', waiters(key), waiter)
  return redis.call('HEXISTS', unit(key), 'owner') == 1 and 'running' or 'queued'
end

local function leave(key, waiter)
  redis.call('SREM', waiters(key), waiter)
  if redis.call('EXISTS', waiters(key)) == 0 and redis.call('HEXISTS', unit(key), 'owner') == 0 then drop(key) end
end

local changes = {leave = leave}

function changes.wait_for(key, waiter, queue, request, lease)
  if join(key, waiter, queue, request) == 'running' then return 0 end
  redis.call('HSET', unit(key), 'sent', now)
  redis.call('ZADD', due, now + lease, key)
  return 1
end

function changes.add_job(id, items, owner)
  local job = prefix .. 'job:' .. id
  if redis.call('HSETNX', job, 'created', now) == 0 then return end
  redis.call('HSET', job, 'owner', owner)
  for index, item in ipairs(cjson.decode(items)) do
    local position, state = index - 1, 'failed'
    if item.key then
      state = join(item.key, 'job:' .. id .. '/' .. position, item.queue, item.request)
      redis.call('INCR', unfinished)
      redis.call('INCR', unfinished .. ':' .. owner)
    end
    redis.call('HSET', job, 'label:' .. position, item.label, 'state:' .. position, state,
      'body:' .. position, item.problem or '', 'unit:' .. position, item.key or '', 'total', index)
    redis.call('HINCRBY', job, state, 1)
  end
  expire_if_finished(job)
end

function changes.cancel_job(id)
  local job = prefix .. 'job:' .. id
  for position = 0, (redis.call('HGET', job, 'total') or 0) - 1 do
    move_item(job, position, 'cancelled')
    leave(redis.call('HGET', job, 'unit:' .. position), 'job:' .. id .. '/' .. position)
  end
end

-- Returns the request, unless the unit is finished or another worker has it.
function changes.claim(key, owner, lease)
  if redis.call('EXISTS', unit(key)) == 0 then return false end
  if redis.call('HSETNX', unit(key), 'owner', owner) == 1 then
    redis.call('HINCRBY', unit(key), 'attempts', 1)
    tell_waiters(key, 'running')
  end
  return changes.renew(key, owner, lease) and redis.call('HGET', unit(key), 'request')
end

function changes.renew(key, owner, lease)
  return redis.call('HGET', unit(key), 'owner') == owner and redis.call('ZADD', due, now + lease, key)
end

-- A success counts from any worker, since all give the same. A failure counts only from the lease's holder.
function changes.finish(key, owner, state, body)
  if state == 'succeeded' or redis.call('HGET', unit(key), 'owner') == owner then
    tell_waiters(key, state, body)
    drop(key)
  end
end

-- Requeues the units whose worker has gone silent, or gives them up, and returns those that need a message.
-- A message has been lost if its unit is still queued while Celery's lists for that queue are empty.
function changes.take_due(count, lease, most_attempts, problem)
  local keys, unsent = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, count), {}
  for _, key in ipairs(keys) do
    local queue, attempts, sent = unpack(redis.call('HMGET', unit(key), 'queue', 'attempts', 'sent'))
    local abandoned = redis.call('HDEL', unit(key), 'owner') == 1
    if not queue or redis.call('EXISTS', waiters(key)) == 0 or tonumber(attempts) >= tonumber(most_attempts) then
      tell_waiters(key, 'failed', problem)
      drop(key)
    else
      if abandoned then tell_waiters(key, 'queued') end
      if abandoned or now - sent > RESEND_SECONDS or redis.call('EXISTS', queue, queue .. ':1') == 0 then
        redis.call('HSET', unit(key), 'sent', now)
        table.insert(unsent, {key, queue})
      end
      redis.call('ZADD', due, now + lease, key)
    end
  end
  return {#keys, unsent}
end

function changes.announce(worker, lease)
  redis.call('ZADD', prefix .. 'workers', now + lease, worker)
end

function changes.workers()
  redis.call('ZREMRANGEBYSCORE', prefix .. 'workers', '-inf', now)
  return redis.call('ZRANGE', prefix .. 'workers', 0, -1)
end

return changes[ARGV[3]](unpack(ARGV, 4))
