-- The board file's [receiver]. scripts.cpp puts a line before this that defines its settings: the addresses `data` and
-- `status`, the masks `ready` and `empty`, the interrupt `line` or nil, and the `cycles` that a byte takes.
local native = ...
local byte, arriving, listening

local function update()
  if not byte and not arriving then byte = console.read() end
  if not line then return end
  irq(line, byte ~= nil)
  if not byte and not arriving and not listening then
    listening = console.on_input(function() listening = nil; update() end)
  end
end

native.add_register("the receiver's status", status, nil, function(value)
  update()
  return value & ~(ready | empty) | (byte and ready or empty)
end)

native.add_register("the receiver's data", data, nil, function()
  update()
  local received = byte
  byte = nil
  if line then irq(line, false) end
  if received and cycles > 0 then arriving = after(cycles, function() arriving = nil; update() end) end
  update()
  return received or 0
end)

on_reset(function()
  arriving, listening = nil, nil
  if line then update() end
end)
