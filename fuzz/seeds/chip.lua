local rcc
rcc = peripheral { name = "RCC", address = 0x40023800, size = 0x400, registers = {
  CR = { 0, reset = 0x83, read = function(value) return value | now() & 2 end,
    write = function(value, old, mask)
      rcc.CFGR = value & mask ~ old
      cancel(after(5, print))
      after(20, function() irq(0, memory.write(0x20000000, memory.read(0, 4))); irq(0, false) end)
    end },
  CFGR = 8,
} }
peripheral { name = "UART", address = 0x40004400, size = 8,
  read = function(offset) return console.read() or offset end,
  write = function(offset, value) console.write(("%c"):format(value & 0x7f)); flash.on_program(nil) end }
on_reset(function() console.on_input(function() for key in pairs(console) do print(key) end end) end)
stub("choose", function(key) return key * clock_hz end)
