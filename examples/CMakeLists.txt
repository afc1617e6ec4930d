set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
find_package(Threads REQUIRED)

add_executable(server server.c)
target_link_libraries(server PRIVATE stacklark::stacklark Threads::Threads)

lark_sources(vm_sources vm)
add_executable(vm ${vm_sources})
target_link_libraries(vm PRIVATE stacklark::stacklark Threads::Threads)
