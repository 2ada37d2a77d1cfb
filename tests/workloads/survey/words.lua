-- Arithmetic that the JIT compiles, then strings and a sort that call into the runtime.
local function work()
  local words, sum = {}, 0
  for n = 1, 500000 do sum = sum + n % 7 * 1.5 end
  for n = 1, 2000 do words[n] = string.format("%d %d", n * 7919 % 5003, sum) end
  table.sort(words, function(a, b) return a < b end)
end

while os.clock() < 1.5 do work() end
