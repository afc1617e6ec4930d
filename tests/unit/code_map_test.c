#include "support/unit.h"

#include "base/macros.h"
#include "base/random.h"
#include "symbols/code_map.h"

enum { SPACE = 256, STEPS = 4000 };

/* Which code is at an address. The number of the code is kept as its first line. */
struct cell {
    uint32_t code;
    uint32_t offset;
};

static bool add(struct code_map *map, uint64_t time_ns, uint64_t start, uint32_t size,
                uint32_t code)
{
    struct code_scope scope = {.name = "f", .first_line = code};
    return code_map_add(map, time_ns, start, size, &(struct code_description){&scope, 1, NULL, 0});
}

static struct cell cell_at(const struct code_map *map, uint64_t address, uint64_t time_ns)
{
    struct code_place place;
    struct source_frame frames[SOURCE_MAX_FRAMES];
    if (!code_map_find(map, address, time_ns, &place))
        return (struct cell){0};
    assert_int_equal(code_place_frames(&place, frames), 1);
    return (struct cell){frames[0].first_line, place.offset};
}

/* Returns the size that the code had. */
static uint32_t erase(struct cell *cells, uint32_t code)
{
    uint32_t size = 0;
    for (size_t i = 0; code && i < SPACE; i++) {
        if (cells[i].code == code) {
            cells[i] = (struct cell){0};
            size++;
        }
    }
    return size;
}

static void paint(struct cell *cells, uint32_t start, uint32_t size, uint32_t code)
{
    for (uint32_t i = 0; i < size; i++) {
        erase(cells, cells[start + i].code);
        cells[start + i] = (struct cell){code, i};
    }
}

static uint32_t draw(uint32_t limit)
{
    static uint64_t seed = 1;
    return (uint32_t)random_below(&seed, limit);
}

static void change_both(struct code_map *map, struct cell *cells, uint32_t time)
{
    uint32_t start = draw(SPACE - 16);
    uint32_t other = draw(SPACE - 16);
    uint32_t code = cells[start].offset == 0 ? cells[start].code : 0;
    switch (draw(3)) {
    case 0:
        assert_true(add(map, time, start, other % 16 + 1, time));
        paint(cells, start, other % 16 + 1, time);
        break;
    case 1:
        assert_int_equal(code_map_move(map, time, start, other), code != 0);
        paint(cells, other, erase(cells, code), code);
        break;
    default:
        assert_int_equal(code_map_retire(map, time, start), code != 0);
        erase(cells, code);
    }
}

static void agrees_with_a_picture_of_each_moment(void **state)
{
    (void)state;
    static struct cell history[STEPS][SPACE];
    struct code_map *map = code_map_create();
    for (uint32_t time = 1; time < STEPS; time++) {
        memcpy(history[time], history[time - 1], sizeof *history);
        change_both(map, history[time], time);
        code_map_forget(map, time / 2);
        for (int i = 0; i < 32; i++) {
            uint32_t then = time - draw(time / 2 + 1);
            uint32_t address = draw(SPACE);
            struct cell found = cell_at(map, address, then);
            assert_memory_equal(&found, &history[then][address], sizeof found);
        }
    }
    code_map_destroy(map);
}

static void forgets_old_code_at_a_busy_address(void **state)
{
    (void)state;
    enum { COUNT = 100000 };
    struct code_map *map = code_map_create();
    for (uint32_t time = 1; time <= COUNT; time++)
        assert_true(add(map, time, 0x1000, 64, time));
    for (uint32_t time = 1; time <= COUNT; time++)
        assert_int_equal(cell_at(map, 0x1010, time).code, time);
    code_map_forget(map, COUNT);
    assert_int_equal(cell_at(map, 0x1010, COUNT - 1).code, 0);
    assert_int_equal(cell_at(map, 0x1010, UINT64_MAX).code, COUNT);
    assert_false(add(map, COUNT, UINT64_MAX - 1, 64, 1));
    assert_false(add(map, COUNT, 0x1000, 0, 1));
    code_map_destroy(map);
}

static void gives_inlined_frames_with_their_call_lines(void **state)
{
    (void)state;
    const struct code_scope scopes[] = {
        {.name = "outer", .file = "a.lua"},
        {.name = "middle", .file = "b.lua", .call_line = 12, .parent = 0},
        {.name = "inner", .call_line = 23, .parent = 1},
    };
    const struct code_line lines[] = {{0, 11, 0}, {8, 31, 2}, {16, 13, 99}};
    struct code_map *map = code_map_create();
    code_map_add(map, 1, 0x1000, 32,
                 &(struct code_description){scopes, COUNT_OF(scopes), lines, COUNT_OF(lines)});

    struct code_place place;
    struct source_frame frames[SOURCE_MAX_FRAMES];
    assert_true(code_map_find(map, 0x100f, 1, &place));
    assert_int_equal(code_place_frames(&place, frames), 3);
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(frames[i].function, scopes[2 - i].name);
        assert_int_equal(frames[i].line, ((uint32_t[]){31, 23, 12})[i]);
    }
    assert_true(code_map_find(map, 0x1010, 1, &place));
    assert_int_equal(code_place_frames(&place, frames), 1);
    assert_string_equal(frames[0].file, "a.lua");
    code_map_destroy(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_picture_of_each_moment),
        cmocka_unit_test(forgets_old_code_at_a_busy_address),
        cmocka_unit_test(gives_inlined_frames_with_their_call_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
