/* Simulates pairs of recordings, to count how often a comparison errs by chance. */
#include "support/unit.h"

#include "base/random.h"
#include "profile/comparison.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FUNCTIONS = 200, TRIALS = 300, SLOWED = 1 };

/* A 5% chance of error gives 15 in 300, with a standard deviation under 4. */
enum { MOST_ERRORS = 27 };

static uint64_t seed = 1;

static int64_t count_arrivals(double mean)
{
    int64_t count = -1;
    for (double time = 0; time < mean; count++)
        time -= log((double)((random_next(&seed) >> 11) + 1) * 0x1p-53);
    return count;
}

/* Function i takes 1/i seconds, under a common caller. */
static struct profile *simulate(double rate_hz, double slowdown)
{
    struct profile *profile = profile_create();
    profile_add_type(profile, "samples", "count");
    profile_add_type(profile, "cpu", "nanoseconds");
    profile->default_type = 1;
    uint32_t root = profile_add_node(
        profile, 0, profile_add_named_location(profile, profile_string(profile, "main")));
    for (int i = 1; i <= FUNCTIONS; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        uint32_t location = profile_add_named_location(profile, profile_string(profile, name));
        int64_t count = count_arrivals(rate_hz / i * (i == SLOWED ? slowdown : 1));
        profile_add_row(profile,
                        (struct profile_row){.stack = profile_add_node(profile, root, location)},
                        (int64_t[]){count, count * (int64_t)(1e9 / rate_hz)});
    }
    return profile;
}

struct outcomes {
    int wrongly_flagged; /* trials in which any function was, that had not changed */
    int slowed_first;
    int slowed_covered;
    int gate_failed;
};

static struct outcomes run_trials(double before_hz, double after_hz, double slowdown)
{
    struct outcomes outcomes = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct profile *before = simulate(before_hz, 1);
        struct profile *after = simulate(after_hz, slowdown);
        struct comparison comparison = {0};
        assert_true(comparison_make(before, after, 0.95, &comparison));
        bool errs = false;
        for (size_t i = 0; i < comparison.functions.count; i++) {
            const struct change *self = &comparison.functions.items[i].self;
            bool is_slowed = strtol(comparison.functions.items[i].name, NULL, 10) == SLOWED;
            errs |= self->is_real && (!is_slowed || slowdown == 1);
            outcomes.slowed_first += is_slowed && self->is_real && i == 0;
            outcomes.slowed_covered +=
                is_slowed && fabs((double)self->delta - (slowdown - 1) * 1e9) <= self->margin;
        }
        outcomes.wrongly_flagged += errs;
        outcomes.gate_failed += comparison_grew_above(&comparison.overall, 0);
        free(comparison.functions.items);
        profile_destroy(before);
        profile_destroy(after);
    }
    return outcomes;
}

static void equal_runs_seldom_flag_anything(void **state)
{
    (void)state;
    static const double rates_hz[][2] = {{1000, 1000}, {100, 100}, {1000, 250}, {100, 1000}};
    for (size_t i = 0; i < sizeof rates_hz / sizeof *rates_hz; i++) {
        struct outcomes outcomes = run_trials(rates_hz[i][0], rates_hz[i][1], 1);
        assert_in_range(outcomes.wrongly_flagged, 0, MOST_ERRORS);
        assert_in_range(outcomes.gate_failed, 0, MOST_ERRORS);
    }
}

static void a_function_slower_by_a_third_is_named_first(void **state)
{
    (void)state;
    struct outcomes outcomes = run_trials(1000, 1000, 1.3);
    assert_in_range(outcomes.slowed_first, TRIALS - MOST_ERRORS, TRIALS);
    assert_in_range(outcomes.slowed_covered, TRIALS - MOST_ERRORS, TRIALS);
    assert_in_range(outcomes.wrongly_flagged, 0, MOST_ERRORS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_runs_seldom_flag_anything),
        cmocka_unit_test(a_function_slower_by_a_third_is_named_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
