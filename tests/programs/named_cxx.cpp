// Namespaces, templates and a lambda, mostly inlined. It spins in `shop::Till<long>::total`.
#include <ctime>

static volatile long sink;

namespace shop
{
namespace
{
struct Scale {
    __attribute__((always_inline)) static void weigh(long item)
    {
        sink = sink + item * item;
    }
};
} // namespace

template <typename Item> struct Till {
    __attribute__((always_inline)) void add(Item item)
    {
        Scale::weigh(item);
    }

    __attribute__((noinline)) void total(Item count)
    {
        auto each = [this](Item item) { add(item); };
        for (Item item = 0; item < count; item++)
            each(item);
    }
};
} // namespace shop

int main()
{
    while (std::clock() < CLOCKS_PER_SEC / 5)
        shop::Till<long>().total(1000003);
    return 0;
}
