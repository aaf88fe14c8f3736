if(NOT TARGET weir_population_model)
  message(FATAL_ERROR "The benchmarks run the population example. Set WEIR_BUILD_EXAMPLES=ON.")
endif()

# They read no HDF5. Without its reader, the GPU bundle need not carry the libraries behind it.
add_library(weir_workloads OBJECT workloads.cc ../examples/population/sheet_no_hdf5.cc)
target_include_directories(weir_workloads PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(weir_workloads PUBLIC weir_population_model)
target_link_options(weir_workloads INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)

add_executable(weir-bench main.cc measure.cc)
target_link_libraries(weir-bench PRIVATE weir_workloads)

add_executable(weir-bench-small-states small_states.cc)
target_link_libraries(weir-bench-small-states PRIVATE weir::weir)
