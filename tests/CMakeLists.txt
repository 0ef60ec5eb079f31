pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# tests/FOLDER/test_NAME.c is the unit test FOLDER_NAME.
file(GLOB UNIT_TESTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
if(NOT TARGET udf_core)
  list(FILTER UNIT_TESTS EXCLUDE REGEX "^udf/")
endif()
foreach(source ${UNIT_TESTS})
  string(REGEX REPLACE "(.*)/test_(.*)\\.c" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE core PkgConfig::CMOCKA)
  if(source MATCHES "^udf/")
    target_link_libraries(${name} PRIVATE udf_core)
  endif()
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(fuzz)
