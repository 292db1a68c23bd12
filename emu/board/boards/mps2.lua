-- The peripherals of Arm's MPS2, after application note AN385 and the Cortex-M System Design Kit's reference manual
-- (DDI 0479). Time is in cycles of the 25 MHz clock that drives them all.

local function has(value, bit) return value >> bit & 1 == 1 end

-- The board's identification, its LEDs, and three counters that run from reset.
peripheral { name = "SCC", address = 0x4002f000, size = 0x1000, registers = {
  AID = { 0xff8, read = function() return 0x00200008 end },
  ID = { 0xffc, read = function() return 0x41043850 end },
} }
local function free_counter(offset, cycles)
  local start
  on_reset(function() start = now() end)
  return { offset, read = function() return (now() - start) // cycles end,
    write = function(value) start = now() - value * cycles end }
end
peripheral { name = "FPGAIO", address = 0x40028000, size = 0x1000, registers = {
  LED = 0x00, CLK1HZ = free_counter(0x10, clock_hz), CLK100HZ = free_counter(0x14, clock_hz // 100),
  COUNTER = free_counter(0x18, 1),
} }

-- UARTs. Sending takes no time. Bytes arrive at the baud rate, and never overrun. UART0 is the console.
local function uart(name, address, line)
  local port, arriving, listening, update
  local is_console = (console.uart or 0x40004000) == address
  local function wait_a_frame()
    cancel(arriving)
    arriving = after(10 * port.BAUDDIV, function() arriving = nil; update() end)
  end
  function update()
    local has_room = is_console and has(port.CTRL, 1) and not has(port.STATE, 1) and not arriving
    local byte = has_room and console.read()
    if byte then
      port.DATA, port.STATE, port.INTSTATUS = byte, 2, port.INTSTATUS | port.CTRL >> 2 & 2
      wait_a_frame()
    end
    local listens = has_room and not byte and has(port.CTRL, 3)
    if not listens then listening = cancel(listening) end
    if listens and not listening then listening = console.on_input(function() listening = nil; update() end) end
    irq(line, port.INTSTATUS & 2)
    irq(line + 1, port.INTSTATUS & 1)
  end
  port = peripheral { name = name, address = address, size = 0x1000, registers = {
    DATA = { 0x00, read = function() port.STATE = 0; update() end, write = function(value, old)
      port.DATA = old
      if not has(port.CTRL, 0) then return end
      if is_console then console.write(string.char(value & 0xff)) end
      if has(port.CTRL, 2) then port.INTSTATUS = port.INTSTATUS | 1; update() end
    end },
    STATE = { 0x04, read = function() update(); return port.STATE end, write = function(_, old) port.STATE = old end },
    CTRL = { 0x08, write = function(value, old)
      port.CTRL = value & 0x7f
      if has(value & ~old, 1) then wait_a_frame() end
      update()
    end },
    INTSTATUS = { 0x0c, write = function(value, old, mask) port.INTSTATUS = old & ~(value & mask); update() end },
    BAUDDIV = { 0x10, write = function(value) port.BAUDDIV = value & 0xfffff end },
  } }
  on_reset(function() arriving, listening = nil end)
end
uart("UART0", 0x40004000, 0)
uart("UART1", 0x40005000, 2)
uart("UART2", 0x40006000, 4)
uart("UART3", 0x40007000, 18)
uart("UART4", 0x40009000, 20)

-- A counter that counts down, calls `expired` on reaching 0, and reloads one tick later. `settings` returns the cycles
-- in a tick, or nil if the counter is stopped; the value to reload, or nil if it is to stay at 0; and whether the last
-- expiry is still flagged, in which case the next one needs no event. Call `catch_up` before the settings change, and
-- `schedule` after.
local function down_counter(settings, expired)
  local counter, since, event = {}, 0, nil
  local function ticks_to_zero(reload) return counter.value > 0 and counter.value or reload and reload + 1 end
  function counter.catch_up()
    local tick, reload = settings()
    if not tick then return counter.value end
    local ticks = math.max(now() - since, 0) // tick
    since = since + ticks * tick
    if ticks >= (ticks_to_zero(reload) or math.maxinteger) then expired() end
    local left = counter.value - ticks
    counter.value = left >= 0 and left or reload and left % (reload + 1) or 0
    return counter.value
  end
  function counter.schedule(restarted)
    local tick, reload, flagged = settings()
    since, event = restarted and now() or since, cancel(event)
    if tick and ticks_to_zero(reload) and not flagged then
      local delay = math.max(since + ticks_to_zero(reload) * tick - now(), 0)
      event = after(delay, function() counter.catch_up(); counter.schedule() end)
    end
  end
  return counter
end

-- A register whose old value holds up to the moment of the write. `apply` returns whether it has restarted the count.
local function setting(unit, counter, offset, reset, apply)
  return { offset, reset = reset, write = function(value, old)
    unit()[offset] = old
    counter.catch_up()
    counter.schedule(apply(value, old))
  end }
end

local function timer(name, address, line)
  local unit
  local function self() return unit end
  local counter = down_counter(function()
    local is_flagged = has(unit.INTSTATUS, 0) or not has(unit.CTRL, 3)
    return has(unit.CTRL, 0) and 1 or nil, unit.RELOAD > 0 and unit.RELOAD or nil, is_flagged
  end, function() unit.INTSTATUS = unit.INTSTATUS | unit.CTRL >> 3; irq(line, unit.INTSTATUS) end)
  local registers = {
    CTRL = setting(self, counter, 0x0, 0, function(value) unit.CTRL = value & 0xf; return true end),
    VALUE = setting(self, counter, 0x4, 0, function(value) counter.value = value; return true end),
    RELOAD = setting(self, counter, 0x8, 0, function(value) unit.RELOAD, counter.value = value, value; return true end),
    INTSTATUS = setting(self, counter, 0xc, 0, function(value)
      unit.INTSTATUS = unit.INTSTATUS & ~value
      irq(line, unit.INTSTATUS)
    end),
  }
  registers.VALUE.read = counter.catch_up
  unit = peripheral { name = name, address = address, size = 0x1000, registers = registers }
  on_reset(function() counter.value = 0 end)
end
timer("TIMER0", 0x40000000, 8)
timer("TIMER1", 0x40001000, 9)

-- The dual timer, whose two halves share an interrupt.
local dual, dual_registers = nil, {}
local function update_dual_line() irq(10, dual.RIS1 & dual.CONTROL1 >> 5 | dual.RIS2 & dual.CONTROL2 >> 5) end
for half = 1, 2 do
  local LOAD = 0x20 * (half - 1)
  local CONTROL, RIS = LOAD + 0x08, LOAD + 0x10
  local function mask() return has(dual[CONTROL], 1) and 0xffffffff or 0xffff end
  local counter = down_counter(function()
    local control = dual[CONTROL]
    local reload = not has(control, 0) and (has(control, 6) and dual[LOAD] & mask() or mask()) or nil
    return has(control, 7) and 1 << 4 * (control >> 2 & 3) or nil, reload, dual[RIS] ~= 0
  end, function() dual[RIS] = 1; update_dual_line() end)
  local function add(name, offset, reset, apply)
    dual_registers[name .. half] = setting(function() return dual end, counter, offset, reset, apply)
  end
  add("LOAD", LOAD, 0, function(value) dual[LOAD], counter.value = value, value & mask(); return true end)
  add("CONTROL", CONTROL, 0x20, function(value, old)
    dual[CONTROL] = value & 0xef
    if has(value ~ old, 1) then counter.value = (has(old, 7) and counter.value or dual[LOAD]) & mask() end
    update_dual_line()
    return not has(old, 7)
  end)
  add("INTCLR", LOAD + 0x0c, 0, function() dual[RIS] = 0; update_dual_line() end)
  add("BGLOAD", LOAD + 0x18, 0, function(value) dual[LOAD] = value end)
  dual_registers["BGLOAD" .. half].read = function() return dual[LOAD] end
  dual_registers["VALUE" .. half] = { LOAD + 0x04, read = counter.catch_up }
  dual_registers["RIS" .. half] = { RIS, write = function(_, old) dual[RIS] = old end }
  dual_registers["MIS" .. half] = { LOAD + 0x14, read = function() return dual[RIS] & dual[CONTROL] >> 5 end }
  on_reset(function() counter.value = 0xffffffff end)
end
dual = peripheral { name = "DUALTIMER", address = 0x40002000, size = 0x1000, registers = dual_registers }
