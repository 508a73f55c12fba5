-- For wrk. Arguments: a file with one body on each line, and a file with one key on each line.
local requests, at = {}, 0

function init(args)
  local keys = {}
  for key in io.lines(args[2]) do
    keys[#keys + 1] = key
  end
  for body in io.lines(args[1]) do
    local key = keys[#requests % #keys + 1]
    local headers = { ["Content-Type"] = "application/json", ["Authorization"] = "Bearer " .. key }
    requests[#requests + 1] = wrk.format("POST", nil, headers, body)
  end
end

function request()
  at = at % #requests + 1
  return requests[at]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('FIGURES {"Requests":%d,"Errors":%d,"Seconds":%f,"MedianUS":%f}',
    summary.requests, e.connect + e.read + e.write + e.status + e.timeout, summary.duration / 1e6, latency:percentile(50)))
end
