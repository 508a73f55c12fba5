
-- This follows load.lua. Each request gets a number of its own, since a chat that is sent twice costs a router more.
local next_request, serial = request, os.time() % 100000 * 10000000

function request()
  local text = next_request()
  local first, last = text:find("SERIALNUMBER", 1, true)
  serial = serial + 1
  return text:sub(1, first - 1) .. string.format("%012d", serial) .. text:sub(last + 1)
end

-- A stream has the status 200 even if it breaks off.
function response(_, _, body)
  for _, part in ipairs(expected) do
    if not body:find(part, 1, true) then
      print("an answer lacks " .. part .. ": " .. body)
      os.exit(1)
    end
  end
end
