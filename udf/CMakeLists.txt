# The plugin needs only libmemcached, so it can also be built alone, for the database's host: cmake -S udf -B build
cmake_minimum_required(VERSION 3.18)
if(NOT PROJECT_NAME)
  include(../cmake/settings.cmake)
  project(stoker_udf VERSION ${STOKER_VERSION} LANGUAGES C)
  find_package(Threads REQUIRED)
  find_package(PkgConfig REQUIRED)
endif()
pkg_check_modules(MEMCACHED REQUIRED IMPORTED_TARGET libmemcached)

file(GLOB UDF_SOURCES CONFIGURE_DEPENDS *.c)
add_library(stoker_udf MODULE ${UDF_SOURCES})
set_target_properties(stoker_udf PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_include_directories(stoker_udf PRIVATE ../include)
target_link_libraries(stoker_udf PRIVATE PkgConfig::MEMCACHED hashkit Threads::Threads)
# A server cannot load a sanitized plugin. With nodelete, DROP FUNCTION cannot unmap the code of a running thread.
target_compile_options(stoker_udf PRIVATE -fno-sanitize=all)
target_link_options(stoker_udf PRIVATE -fno-sanitize=all
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-z,defs)
install(TARGETS stoker_udf LIBRARY DESTINATION lib/stoker)

if(STOKER_TESTS) # the same code, sanitized if the build is, for tests/udf/
  add_library(udf_core STATIC ${UDF_SOURCES})
  target_include_directories(udf_core PUBLIC .. ../include)
  target_link_libraries(udf_core PUBLIC PkgConfig::MEMCACHED hashkit Threads::Threads)
endif()
