pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each unit/*_test.c is one cmocka program, which may call any layer.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:lark_tool> lark_reading PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 120)
endforeach()

# Each system/test_*.py drives the built product. Debian's Python is the one that has its packages.
file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(source IN LISTS system_tests)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME ${name} COMMAND /usr/bin/python3 -m pytest -q ${source})
  set_tests_properties(${name} PROPERTIES LABELS system TIMEOUT 600
                       ENVIRONMENT STACKLARK_BUILD=${PROJECT_BINARY_DIR})
endforeach()
