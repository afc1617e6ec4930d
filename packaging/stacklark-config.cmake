# Defines stacklark::stacklark and stacklark::profile, and each again with _static after its name.
include("${CMAKE_CURRENT_LIST_DIR}/stacklark-targets.cmake")
