if(NOT TARGET weir_population_model)
  message(FATAL_ERROR "The benchmarks run the population example. Set WEIR_BUILD_EXAMPLES=ON.")
endif()

add_executable(weir-bench main.cc measure.cc workloads.cc)
target_include_directories(weir-bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(weir-bench PRIVATE weir_population_model)

add_executable(weir-bench-small-states small_states.cc)
target_link_libraries(weir-bench-small-states PRIVATE weir::weir)
