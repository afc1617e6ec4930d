-- Calls, tables, strings, a sort with a callback and coroutines. Prints the CPU seconds taken.
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end

local function sort_words()
    local words = {}
    for i = 1, 40000 do words[i] = string.format("%x", i * 2654435761 % 2 ^ 32 // 1) end
    table.sort(words, function(a, b) return a > b end)
end

local function generate()
    for _ in coroutine.wrap(function() for i = 1, 300000 do coroutine.yield(i) end end) do end
end

local start = os.clock()
for _ = 1, 4 do
    fibonacci(30)
    sort_words()
    generate()
end
print(os.clock() - start)
