option(STOKER_FUZZ "Build the libFuzzer targets (needs clang and STOKER_SANITIZE)" OFF)

# fuzz_NAME.c is the target NAME.
file(GLOB TARGET_SOURCES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz_*.c)
set(SUPPORT_SOURCES fuzz.c conversation.c json_syntax.c)
include_directories(..)

if(NOT STOKER_FUZZ) # never built: it tells clang-tidy how these files compile
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${TARGET_SOURCES} ${SUPPORT_SOURCES} make_seeds.c)
  target_link_libraries(fuzz_sources PRIVATE catalog PkgConfig::CMOCKA)
  return()
endif()

# Unlike gcc, clang objects to NULL + 0, which is how a loop over an empty array ends.
add_compile_options(-fno-sanitize=pointer-overflow)

foreach(folder ${DAEMON_FOLDERS})
  target_compile_options(${folder} PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow)
endforeach()
add_library(parsers STATIC ${SUPPORT_SOURCES})
target_link_libraries(parsers PUBLIC catalog PkgConfig::CMOCKA)
target_compile_options(parsers PRIVATE -fsanitize=fuzzer-no-link)

add_executable(make_seeds make_seeds.c)
target_link_libraries(make_seeds PRIVATE parsers)
add_custom_target(fuzzers DEPENDS make_seeds)

foreach(source ${TARGET_SOURCES})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers)
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
