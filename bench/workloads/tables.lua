-- Work for the Lua interpreter: tables, closures, strings and the collector. Takes a number of rounds.

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local checksum = 0
for round = 1, tonumber(arg[1]) do
  local words = {}
  for index = 1, 2000 do
    words[index] = string.format("w%d", (round + index) * 7919 % 10007)
  end
  table.sort(words, function(left, right) return left > right end)
  for digits in table.concat(words, " "):gmatch("%d+") do
    checksum = (checksum * 31 + tonumber(digits)) % 1000003
  end
  checksum = checksum + size(tree(11))
end
print(checksum)
