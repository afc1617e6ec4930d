# Another project's use of Stacklark: fetched from REPOSITORY if that is set, or else as installed.
cmake_minimum_required(VERSION 3.22)
project(client C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(stacklark GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(stacklark)
else()
  find_package(stacklark 0.1 REQUIRED)
endif()

add_executable(tagged tagged.c)
target_link_libraries(tagged PRIVATE stacklark::stacklark)

if(TARGET stacklark::profile)
  add_executable(self_profile self_profile.c)
  target_link_libraries(self_profile PRIVATE stacklark::profile)

  add_executable(self_profile_static self_profile.c)
  target_link_libraries(self_profile_static PRIVATE stacklark::profile_static -static)
endif()
