cmake_minimum_required(VERSION 3.18)
include(cmake/settings.cmake)
project(stoker VERSION ${STOKER_VERSION} LANGUAGES C)

option(STOKER_UDF "Build stoker_udf.so" ON)
option(STOKER_TESTS "Build the unit tests (needs cmocka)" OFF)
option(STOKER_SANITIZE "Build with ASan and UBSan" OFF)
option(STOKER_WERROR "Treat warnings as errors" OFF)

# Slices are written as two words. Loading them as one vector then stalls the processor, several times a row.
add_compile_options(-fno-tree-slp-vectorize)
if(STOKER_WERROR)
  add_compile_options(-Werror)
endif()
if(STOKER_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON) # a row passes through many small functions in many files
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
add_subdirectory(daemon)

add_executable(stoker daemon/cli/main.c)
target_link_libraries(stoker PRIVATE cli)

if(STOKER_UDF)
  add_subdirectory(udf)
endif()

if(STOKER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
include(cmake/package.cmake)
