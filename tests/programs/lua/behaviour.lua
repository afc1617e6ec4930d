-- Prints what debug hooks and coroutines do, which must not depend on the profiler.
local function work(rounds)
    local sum = 0
    for i = 1, rounds do sum = sum + math.abs(i % 7) end
    return sum
end

local function hooked(mask, count, rounds)
    local events = {}
    local function hook(event) events[event] = (events[event] or 0) + 1 end
    debug.sethook(hook, mask, count)
    work(rounds)
    local found, found_mask, found_count = debug.gethook()
    debug.sethook()
    print(found == hook, found_mask, found_count, events.call, events["return"], events.line,
          events.count)
end
hooked("", 1000, 4000000)
hooked("", 9000000, 4000000)
hooked("l", 0, 500000)
hooked("cr", 0, 500000)

for _ = 1, 2000000 do assert(debug.gethook() == nil) end

local runaway = coroutine.create(function() while true do end end)
debug.sethook(runaway, function() error("too long", 0) end, "", 20000000)
print(coroutine.resume(runaway))

local echo = coroutine.wrap(function(...) return "done", coroutine.yield(select("#", ...), ...) end)
print(echo(1, nil, 3))
print(echo("a", "b"))
print(pcall(echo))
print(pcall(function() coroutine.wrap(error)("failed") end))
print(select(2, pcall(coroutine.wrap(error), {code = 7})).code)
print(pcall(coroutine.wrap(function()
    local _ <close> = setmetatable({}, {__close = function() error("in close", 0) end})
    error("first", 0)
end)))
print(coroutine.resume(coroutine.running()))
print(coroutine.resume(coroutine.create(function(...) return ... end), 1, 2))
print(coroutine.resume(coroutine.create(function() end)))
print(pcall(coroutine.resume, 1))
print(pcall(coroutine.wrap, 1))

local switches = 0
for _ = 1, 3000 do
    for value in coroutine.wrap(function() for i = 1, 500 do coroutine.yield(i) end end) do
        switches = switches + value
    end
end
print(switches)
