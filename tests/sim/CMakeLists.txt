file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sim ${sources})
target_include_directories(sim PRIVATE ..)
target_link_libraries(sim PRIVATE core)

add_test(NAME sim_seeds COMMAND sim --seeds 1..3000)
add_test(NAME sim_replay COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay.sh $<TARGET_FILE:sim>)

# Each of these shows a fault that the core once had, and that the first 3,000 seeds miss.
foreach(seed 3212 4328 17776 34947 37616 39163 40149 102188 111102 112991 144930 177775 292177 319504 535539 618130 663561
             829353 983490)
  add_test(NAME sim_seed_${seed} COMMAND sim --seed ${seed})
endforeach()

# Without any one safeguard, a key must stay wrong.
foreach(safeguard fence second-pass late-pass resync)
  add_test(NAME sim_without_${safeguard} COMMAND sim --seeds 1..3000 --without ${safeguard})
  set_tests_properties(sim_without_${safeguard} PROPERTIES PASS_REGULAR_EXPRESSION "FAILED: .*(still holds|has missed)")
endforeach()
