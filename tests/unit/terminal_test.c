#include "support/unit.h"

#include "cli/cli.h"
#include "report/quantity.h"
#include "report/shorten.h"
#include "report/terminal.h"

#include <stdlib.h>
#include <string.h>

static void assert_abridged(const char *text, size_t columns, const char *expected)
{
    char buffer[128] = "";
    FILE *out = fmemopen(buffer, sizeof buffer, "w");
    size_t taken = terminal_put_abridged(out, text, columns);
    fclose(out);
    assert_string_equal(buffer, expected);
    assert_int_equal(taken, terminal_text_width(expected));
}

static void text_is_escaped_and_cut_between_characters(void **state)
{
    (void)state;
    assert_abridged("a\033[2J\177\xff\xc2\x9b\u2028", 99, "a\\x1b[2J\\x7f\\xff\\u009b\\u2028");
    assert_abridged("abcdefghijkl", 12, "abcdefghijkl");
    assert_abridged("abcdefghijklm", 12, "abc...hijklm");
    assert_abridged("\u4e00\u4e8c\u4e09\u56db\u4e94\u516d", 10, "\u4e00...\u4e94\u516d");
    assert_int_equal(terminal_text_width("e\u0301\u4e00"), 3);
}

static void assert_shortened(const char *name, size_t columns, const char *expected)
{
    char *shortened = shorten_name(name, columns);
    assert_string_equal(shortened, expected);
    free(shortened);
}

static void names_lose_their_innermost_arguments_first(void **state)
{
    (void)state;
    const char *name = "std::__cxx11::list<std::pair<long, long> >::push(std::pair<long, long>&&)";
    assert_shortened(name, 99, name);
    assert_shortened(name, 70, "std::list<std::pair<long, long> >::push(std::pair<long, long>&&)");
    assert_shortened(name, 55, "std::list<std::pair<...> >::push(std::pair<...>&&)");
    assert_shortened(name, 40, "std::list<...>::push(std::pair<...>&&)");
    assert_shortened(name, 25, "std::list<...>::push(...)");
    assert_shortened(name, 10, "list<...>::push(...)");
}

static void brackets_that_hold_no_arguments_stay(void **state)
{
    (void)state;
    assert_shortened("(anonymous namespace)::Less::operator()(long, long)", 1,
                     "Less::operator()(...)");
    assert_shortened("Box<long>::operator<<(long)", 1, "Box<...>::operator<<(...)");
    assert_shortened("Box<long>::operator->()", 1, "Box<...>::operator->()");
    assert_shortened("<Vec<Token> as Drop>::drop", 1, "<Vec<...> as Drop>::drop");
    assert_shortened("call<fn(u8) -> u8>::run", 1, "call<...>::run");
    assert_shortened("http.(*Server).Serve", 1, "http.(*Server).Serve");
    assert_shortened("cut<never closed", 1, "cut<never closed");
}

static void quantities_have_three_digits(void **state)
{
    (void)state;
    assert_string_equal(quantity_format(999, "nanoseconds").text, "999 ns");
    assert_string_equal(quantity_format(999600000, "nanoseconds").text, "1.00 s");
    assert_string_equal(quantity_format(99960, "microseconds").text, "100 ms");
    assert_string_equal(quantity_format(-12 * 1024, "bytes").text, "-12.0 KiB");
    assert_string_equal(quantity_format(INT64_MIN, "count").text, "-9,223,372,036,854,775,808");
    assert_string_equal(quantity_format_change(1234, "count").text, "+1,234");
}

static void options_take_units(void **state)
{
    (void)state;
    uint64_t value;
    assert_true(cli_parse_duration("--for", "1.5", &value) && value == 1500000000);
    assert_true(cli_parse_duration("--for", "2m", &value) && value == 120000000000);
    assert_true(cli_parse_size("--size", "1.5MiB", &value) && value == 3 << 19);
    assert_true(cli_parse_size("--size", "512k", &value) && value == 512 << 10);
    static const char *const bad[] = {"",    "-1",  "inf",   "0x10",
                                      "1e3", "1 k", "1.2.3", "9999999999G"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(cli_parse_size("--size", bad[i], &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_escaped_and_cut_between_characters),
        cmocka_unit_test(names_lose_their_innermost_arguments_first),
        cmocka_unit_test(brackets_that_hold_no_arguments_stay),
        cmocka_unit_test(quantities_have_three_digits),
        cmocka_unit_test(options_take_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
