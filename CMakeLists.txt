cmake_minimum_required(VERSION 3.18)
project(stoker VERSION 0.1.0 LANGUAGES C)

option(STOKER_TESTS "Build the unit tests (needs cmocka)" OFF)
option(STOKER_SANITIZE "Build with ASan and UBSan" OFF)
option(STOKER_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE STOKER_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -fstack-protector-strong)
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
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET
  libmariadb libconfig libevent libevent_pthreads libzstd libdeflate libxxhash libcrypto)
find_library(UNISTRING unistring REQUIRED)

file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS daemon/*.c)
list(FILTER CORE_SOURCES EXCLUDE REGEX "/daemon/cli/")
add_library(core STATIC ${CORE_SOURCES})
target_include_directories(core PUBLIC daemon)
target_link_libraries(core PUBLIC PkgConfig::LIBS ${UNISTRING} Threads::Threads m)

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS daemon/cli/*.c)
add_executable(stoker ${CLI_SOURCES})
target_link_libraries(stoker PRIVATE core)
install(TARGETS stoker RUNTIME DESTINATION bin)

if(STOKER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
