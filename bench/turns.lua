
-- This follows load.lua. The bodies are the first turn of every conversation, then the second of every one, and so on.
-- A conversation waits in a queue, and joins it again only once its answer has come. So none has two turns at once.
local queue, head, turns = {}, 0, {}
for conversation = 1, conversations do
  queue[conversation], turns[conversation] = conversation, 0
end
local tail = conversations

function request()
  head = head + 1
  local conversation = queue[head]
  local line = turns[conversation] * conversations % #requests + conversation
  turns[conversation] = turns[conversation] + 1
  return requests[line]
end

function response(status, _, body)
  if status == 200 then
    tail = tail + 1
    queue[tail] = tonumber(body:match('"correlation_id":%s*"chat%-(%d+)"'))
  end
end
