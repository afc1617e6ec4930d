/* Four threads throw, catch and rethrow C++ exceptions through nested frames, then pass one to the
 * main thread. Every exception must reach its handler intact and every destructor must run once. */
#include "support/program.h"

#include <future>
#include <stdexcept>
#include <string>
#include <vector>

struct Guard {
    int &live;
    explicit Guard(int &counter) : live(counter)
    {
        ++live;
    }
    ~Guard()
    {
        --live;
    }
};

[[gnu::noinline]] static void descend(int depth, int &live, const std::string &text)
{
    Guard guard(live);
    if (depth == 0)
        throw std::runtime_error(text);
    if (depth > 0)
        descend(depth - 1, live, text);
}

static void worker()
{
    long round = 0;
    for (double end = now() + 0.7; now() < end; round++) {
        std::string text = "round " + std::to_string(round), caught;
        int live = 0;
        try {
            try {
                descend(round % 20, live, text);
            } catch (...) {
                throw;
            }
        } catch (const std::runtime_error &error) {
            caught = error.what();
        }
        if (caught != text || live != 0)
            fail("%s: caught '%s' with %d objects alive", text.c_str(), caught.c_str(), live);
    }
    throw std::out_of_range("finished");
}

int main()
{
    std::vector<std::future<void>> results;
    for (int i = 0; i < 4; i++)
        results.push_back(std::async(std::launch::async, worker));
    for (auto &result : results) {
        try {
            result.get();
            fail("a worker's last exception was lost");
        } catch (const std::out_of_range &) {
        }
    }
    puts("ok");
}
