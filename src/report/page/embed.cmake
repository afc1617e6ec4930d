# Adds the flame graph page to lark_tool.
set(page_folder ${CMAKE_CURRENT_LIST_DIR})
set(page_template ${CMAKE_CURRENT_BINARY_DIR}/page_template.c)
file(GLOB page_assets CONFIGURE_DEPENDS ${page_folder}/*.js ${page_folder}/*.css ${page_folder}/*.html)
add_custom_command(
  OUTPUT ${page_template}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_template} -P ${page_folder}/bundle.cmake
  DEPENDS ${page_assets} ${page_folder}/bundle.cmake
  VERBATIM)

lark_sources(page_sources report/page)
target_sources(lark_tool PRIVATE ${page_sources} ${page_template})
