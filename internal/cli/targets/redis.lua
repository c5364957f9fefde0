-- A mirror's writes to Redis. ARGV is the cursor that it expects, a verb, and the verb's arguments.
--
-- Two hashes say what is the mirror's, and which batch last wrote it: `keys` by
-- key, and `windows` by a window's start, a space and the key. Nothing else is
-- ever overwritten or deleted.
--
-- An entry in `keys` costs Redis as much as the row itself, so a first copy lists
-- its keys in runs, where each stays until its row changes. A run is a string: a
-- batch's number and a range of keys, each followed by a NUL. It is named after
-- the range's greatest key, and the sorted set `runs` has those.
local cursor, keys, windows, runs = unpack(KEYS)
local call, argv, verbs = redis.call, ARGV, {}

local function read_run(greatest)
  local name = 'edge-mirror:run:' .. greatest
  return call('GET', name) or '0\0', name
end

local function delete_run(greatest, name)
  call('DEL', name)
  call('ZREM', runs, greatest)
end

-- unlist takes a key out of its run, and reports whether one had it.
local function unlist(key)
  local greatest = call('ZRANGEBYLEX', runs, '[' .. key, '+', 'LIMIT', 0, 1)[1]
  if not greatest or key:find('%z') then return false end
  local run, name = read_run(greatest)
  local from, to = run:find('\0' .. key .. '\0', 1, true)
  if not from then return false end
  run = run:sub(1, from) .. run:sub(to + 1)
  if run:find('%z') == #run then delete_run(greatest, name) else call('SET', name, run) end
  return true
end

-- claim makes a key the mirror's, unless it is another's.
local function claim(key, number)
  if call('HSET', keys, key, number) == 0 or unlist(key) or call('EXISTS', key) == 0 then return true end
  call('HDEL', keys, key)
end

local function delete_key(key)
  if call('HDEL', keys, key) == 1 or unlist(key) then call('DEL', key) end
end

local function delete_window(key, start)
  if call('HDEL', windows, start .. ' ' .. key) == 1 then
    call('HDEL', key, start)
    if call('EXISTS', key) == 0 then call('HDEL', keys, key) end
  end
end

-- After the new cursor and the batch's number, each change is a key, a window's
-- start or nothing, and a value that is empty for a deletion.
function verbs.write(next_cursor, number)
  for i = 5, #argv, 3 do
    local key, start, value = argv[i], argv[i + 1], argv[i + 2]
    if value == '' then
      if start == '' then delete_key(key) else delete_window(key, start) end
    elseif not claim(key, number) then
      return redis.error_reply('EDGE_FOREIGN')
    elseif start == '' then
      call('SET', key, value)
    else
      call('HSET', windows, start .. ' ' .. key, number)
      call('HSET', key, start, value)
    end
  end
  return call('SET', cursor, next_cursor)
end

-- sweep deletes, in one page of an index, what was written before a batch.
local function sweep(index, at, since, delete)
  local page = call('HSCAN', index, at, 'COUNT', 1000)
  for i = 1, #page[2], 2 do
    if tonumber(page[2][i + 1]) < tonumber(since) then delete(page[2][i]) end
  end
  return page[1]
end

function verbs.sweep_keys(at, since) return sweep(keys, at, since, delete_key) end

function verbs.sweep_windows(at, since)
  return sweep(windows, at, since, function(entry)
    local space = string.find(entry, ' ', 1, true)
    delete_window(string.sub(entry, space + 1), string.sub(entry, 1, space - 1))
  end)
end

function verbs.sweep_runs(at, since)
  local page = call('ZSCAN', runs, at, 'COUNT', 10)
  for i = 1, #page[2], 2 do
    local run, name = read_run(page[2][i])
    if tonumber(run:match('%d+')) < tonumber(since) then
      for key in run:gmatch('%z(%Z+)') do call('DEL', key) end
      delete_run(page[2][i], name)
    end
  end
  return page[1]
end

if (call('GET', cursor) or '') ~= argv[1] then return redis.error_reply('EDGE_MOVED') end
return verbs[argv[2]](argv[3], argv[4])
