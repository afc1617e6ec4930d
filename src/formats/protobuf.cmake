find_program(PROTOC_C protoc-c REQUIRED)
set(proto_output ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${proto_output})
add_custom_command(
  OUTPUT ${proto_output}/profile.pb-c.c ${proto_output}/profile.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_LIST_DIR} --c_out=${proto_output} profile.proto
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/profile.proto
  VERBATIM)
target_sources(lark_reading PRIVATE ${proto_output}/profile.pb-c.c ${proto_output}/profile.pb-c.h)
target_include_directories(lark_reading SYSTEM PRIVATE ${proto_output})
