#include "profile/pattern.h"

#include <regex.h>

static bool is_bracketed(const char *pattern)
{
    const char *close = strchr(pattern, ']');
    return pattern[0] == '[' && close && close[1] == '\0';
}

bool pattern_check(const struct profile *profile, const char *pattern, char *reason, size_t size)
{
    if (is_bracketed(pattern) || profile_find_string(profile, pattern))
        return true;
    regex_t expression;
    int err = regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB);
    if (err)
        regerror(err, &expression, reason, size);
    else
        regfree(&expression);
    return !err;
}

void pattern_mark(const struct profile *profile, const char *pattern, bool *marks)
{
    regex_t expression;
    bool is_expression =
        !is_bracketed(pattern) && regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) == 0;
    for (size_t id = 1; id < profile->functions.count; id++) {
        uint32_t name = profile->functions.items[id].name;
        const char *text = profile_text(profile, name);
        if (strcmp(text, pattern) == 0 ||
            (is_expression && regexec(&expression, text, 0, NULL, 0) == 0))
            marks[name] = true;
    }
    if (is_expression)
        regfree(&expression);
}
