-- A mirror's writes to Redis. ARGV is the cursor that it expects, a verb, and the verb's arguments.
--
-- Two hashes say what is the mirror's, and which batch last wrote it: `keys` by
-- key, and `windows` by a window's start, a space and the key. Nothing else is
-- ever overwritten or deleted.
local cursor, keys, windows = KEYS[1], KEYS[2], KEYS[3]
local call, argv, verbs = redis.call, ARGV, {}

local function foreign(key)
  return call('HEXISTS', keys, key) == 0 and call('EXISTS', key) == 1
end

local function delete_key(key)
  if call('HDEL', keys, key) == 1 then call('DEL', key) end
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
    elseif foreign(key) then
      return redis.error_reply('EDGE_FOREIGN')
    elseif start == '' then
      call('HSET', keys, key, number)
      call('SET', key, value)
    else
      call('HSET', keys, key, number)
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

if (call('GET', cursor) or '') ~= argv[1] then return redis.error_reply('EDGE_MOVED') end
return verbs[argv[2]](argv[3], argv[4])
