--[[
  Extends the locks of jobs that are still this worker's. A lock that lapsed in an outage is taken again, because only
  another worker's fence ends an attempt.

  KEYS     on a cluster, two keys of the partition that never exist
  ARGV[1]  the lock's duration in milliseconds
  ARGV[2]  a list of {pool, id, fence, run, epoch}, as JSON
  ARGV[3]  the partition's prefix

  Returns the ids of the jobs that are no longer wanted from this worker.
]]
local unwanted = {}
for _, job in ipairs(cjson.decode(ARGV[2])) do
  local key = ARGV[3] .. 'gb:queue:' .. job.pool .. ':' .. job.id
  local counters = redis.call('HGET', ARGV[3] .. job.run, 'counters')
  if redis.call('HGET', key, 'fence') == job.fence and counters and decodeCounters(counters).epoch == job.epoch then
    redis.call('SET', key .. ':lock', job.fence, 'PX', ARGV[1])
  else
    table.insert(unwanted, job.id)
  end
end
return unwanted
