#include "profile/peak.h"

#include "profile/copy.h"

static bool has_peak(const struct profile *profile)
{
    return profile_find_string(profile, PEAK_SPACE_LABEL) &&
           profile_find_type(profile, PEAK_SPACE_TYPE) < 0 &&
           profile->type_count + 2 <= PROFILE_MAX_TYPES;
}

bool peak_make_types(struct profile **profile)
{
    static const struct copy_promotion promotions[] = {
        {PEAK_OBJECTS_LABEL, PEAK_OBJECTS_TYPE, "count"},
        {PEAK_SPACE_LABEL, PEAK_SPACE_TYPE, "bytes"},
    };
    if (!has_peak(*profile))
        return true;
    struct copy_options options = {.promotions = promotions, .promotion_count = 2};
    struct profile *copy = copy_profile(*profile, COPY_ALL_TYPES, &options);
    if (!copy)
        return false;
    profile_destroy(*profile);
    *profile = copy;
    return true;
}
