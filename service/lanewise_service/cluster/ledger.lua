-- The ledger's changes, each atomic and safe to repeat. ARGV: the key prefix, the job retention in seconds, the
-- name of a change, and its arguments.
--
--   unit:KEY     hash: a compile that is wanted (request, queue, priority, attempts, sent, and as `owner` the id of
--                the Celery task that is running it)
--   waiters:KEY  set: who wants it, as "job:ID/POSITION" or "reply:ID"
--   due          sorted set: when each unit is next checked for a message that was never sent, or was lost
--   job:ID       hash: owner, created, a count for each state, and each position's label, state, body and unit
--   reply:ID     list: the outcome for a client that is waiting
--   unfinished   the number of items of all jobs that are queued or running; unfinished:OWNER counts one owner's
--   workers      sorted set: until when each worker counts as alive; worker:NAME describes it

local prefix, retention = ARGV[1], ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local due, unfinished = prefix .. 'due', prefix .. 'unfinished'
local REPLY_SECONDS = 300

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

-- Clients get any `body`, and leave. The items of jobs take the state.
local function tell_waiters(key, state, body)
  for _, waiter in ipairs(redis.call('SMEMBERS', waiters(key))) do
    local job, position = string.match(waiter, '^(job:.+)/(%d+)$')
    if job then
      move_item(prefix .. job, position, state, not is_open(state) and body)
    elseif body then
      redis.call('RPUSH', prefix .. waiter, (state == 'succeeded' and state or 'failed') .. ' ' .. body)
      redis.call('EXPIRE', prefix .. waiter, REPLY_SECONDS)
      redis.call('SREM', waiters(key), waiter)
    end
  end
end

local function drop(key)
  redis.call('DEL', unit(key), waiters(key))
  redis.call('ZREM', due, key)
end

-- Identical requests share a unit. Returns its state.
local function join(key, waiter, queue, priority, request)
  if redis.call('EXISTS', unit(key)) == 0 then
    redis.call('HSET', unit(key), 'request', request, 'queue', queue, 'priority', priority, 'attempts', 0, 'sent', 0)
    redis.call('ZADD', due, now, key)
  end
  redis.call('SADD', waiters(key), waiter)
  return redis.call('HEXISTS', unit(key), 'owner') == 1 and 'running' or 'queued'
end

local function drop_if_unwanted(key)
  if redis.call('EXISTS', waiters(key)) == 0 and redis.call('HEXISTS', unit(key), 'owner') == 0 then drop(key) end
end

local function leave(key, waiter)
  redis.call('SREM', waiters(key), waiter)
  drop_if_unwanted(key)
end

local function requeue(key, body)
  redis.call('HDEL', unit(key), 'owner')
  tell_waiters(key, 'queued', body)
  drop_if_unwanted(key)
end

local changes = {leave = leave}

-- Returns 1 if the caller is to send a message.
function changes.wait_for(key, waiter, queue, priority, request, grace)
  if join(key, waiter, queue, priority, request) == 'running' then return 0 end
  redis.call('ZADD', due, now + grace, key)
  return 1
end

-- Returns 0, and adds nothing, if the backlog has grown past what the caller allowed for.
function changes.add_job(id, items, owner, own, total)
  local job = prefix .. 'job:' .. id
  if redis.call('EXISTS', job) == 1 then return 1 end
  local backlog = redis.call('MGET', unfinished .. ':' .. owner, unfinished)
  if tonumber(backlog[1] or 0) > tonumber(own) or tonumber(backlog[2] or 0) > tonumber(total) then return 0 end
  redis.call('HSET', job, 'created', now, 'owner', owner)
  for index, item in ipairs(cjson.decode(items)) do
    local position, state = index - 1, 'failed'
    if item.key then
      state = join(item.key, 'job:' .. id .. '/' .. position, item.queue, item.priority, item.request)
      redis.call('INCR', unfinished)
      redis.call('INCR', unfinished .. ':' .. owner)
    end
    redis.call('HSET', job, 'label:' .. position, item.label, 'state:' .. position, state,
      'body:' .. position, item.problem or '', 'unit:' .. position, item.key or '', 'total', index)
    redis.call('HINCRBY', job, state, 1)
  end
  expire_if_finished(job)
  return 1
end

function changes.cancel_job(id)
  local job = prefix .. 'job:' .. id
  for position = 0, (redis.call('HGET', job, 'total') or 0) - 1 do
    move_item(job, position, 'cancelled')
    leave(redis.call('HGET', job, 'unit:' .. position), 'job:' .. id .. '/' .. position)
  end
end

-- Returns the request, unless the unit is finished or another task runs it. A task that comes again has lost its
-- worker. Celery does not count those, so that is done here; `run` tells such a delivery from a repeated call.
function changes.begin(key, task, run, most_attempts, problem, overdue)
  local request, owner, last_run = unpack(redis.call('HMGET', unit(key), 'request', 'owner', 'run'))
  if not request or (owner and owner ~= task) then return false end
  if run == last_run then return request end
  if redis.call('EXISTS', waiters(key)) == 0
    or redis.call('HINCRBY', unit(key), 'attempts', 1) > tonumber(most_attempts) then
    tell_waiters(key, 'failed', problem)
    drop(key)
    return false
  end
  redis.call('HSET', unit(key), 'owner', task, 'run', run)
  redis.call('ZADD', due, now + overdue, key)
  tell_waiters(key, 'running')
  return request
end

-- A success counts from any task, since all give the same. A failure counts only from the one that runs the unit.
function changes.finish(key, task, state, body)
  if state == 'succeeded' or redis.call('HGET', unit(key), 'owner') == task then
    tell_waiters(key, state, body)
    drop(key)
  end
end

-- The task goes back to Celery. With a `problem`, it was no attempt, and clients get that in place of a wait.
function changes.give_back(key, task, problem)
  if redis.call('HGET', unit(key), 'owner') ~= task then return end
  if problem then redis.call('HINCRBY', unit(key), 'attempts', -1) end
  requeue(key, problem)
end

-- Returns how many units were due, and each one's key, queue, priority and time of sending.
function changes.take_due(count, period)
  local keys, found = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, count), {}
  for _, key in ipairs(keys) do
    if redis.call('HEXISTS', unit(key), 'owner') == 1 then -- Celery should have delivered it again long ago
      redis.call('HSET', unit(key), 'sent', 0)
      requeue(key)
    end
    local queue, priority, sent = unpack(redis.call('HMGET', unit(key), 'queue', 'priority', 'sent'))
    if queue then table.insert(found, {key, queue, priority or 1, sent}) else drop(key) end
    redis.call('ZADD', due, 'XX', now + period, key)
  end
  return {#keys, found}
end

function changes.mark_sent(...)
  for _, key in ipairs({...}) do
    if redis.call('EXISTS', unit(key)) == 1 then redis.call('HSET', unit(key), 'sent', now) end
  end
end

function changes.announce(worker, seconds, description)
  redis.call('ZADD', prefix .. 'workers', now + seconds, worker)
  redis.call('SET', prefix .. 'worker:' .. worker, description, 'EX', math.ceil(seconds))
end

function changes.workers()
  redis.call('ZREMRANGEBYSCORE', prefix .. 'workers', '-inf', now)
  local found = {}
  for _, worker in ipairs(redis.call('ZRANGE', prefix .. 'workers', 0, -1)) do
    local description = redis.call('GET', prefix .. 'worker:' .. worker)
    if description then table.insert(found, {worker, description}) end
  end
  return found
end

return changes[ARGV[3]](unpack(ARGV, 4))
