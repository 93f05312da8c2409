-- For wrk with one thread: posts each line of a file once, in order. Arguments: the file, and rows a batch (0 for none).
local lines, batch

function init(args)
  lines, batch = io.lines(args[1]), tonumber(args[2])
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
end

local function next_line()
  return lines() or error("out of payments: shorten the run")
end

function request()
  if batch == 0 then
    return wrk.format(nil, nil, nil, next_line())
  end
  local rows = {}
  for i = 1, batch do
    rows[i] = next_line()
  end
  return wrk.format(nil, nil, nil, "[" .. table.concat(rows, ",") .. "]")
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000, failed)
end
