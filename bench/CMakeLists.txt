if(NOT TARGET weir_population_model)
  message(FATAL_ERROR "The benchmarks run the population example. Set WEIR_BUILD_EXAMPLES=ON.")
endif()

find_package(Threads REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(wide_vectors -mprefer-vector-width=512)
endif()

# They read no HDF5. Without its reader, the GPU bundle need not carry the libraries behind it.
add_library(weir_workloads OBJECT workloads.cc ../examples/population/tables/sheet_no_hdf5.cc)
target_link_libraries(weir_workloads PUBLIC weir_population_model)
target_link_options(weir_workloads INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)

add_executable(weir-bench main.cc measure.cc profile.cc)
target_link_libraries(weir-bench PRIVATE weir_workloads)

# Its loops are compiled as an expert would for this one machine.
add_executable(weir-bench-by-hand by_hand.cc hand_loops.cc measure.cc)
target_link_libraries(weir-bench-by-hand PRIVATE weir_workloads Threads::Threads)
set_source_files_properties(hand_loops.cc PROPERTIES COMPILE_OPTIONS
    "-O3;-march=native;-ffast-math;-ffp-contract=fast;-fopenmp-simd;${wide_vectors}")

add_executable(weir-bench-small-states small_states.cc)
target_link_libraries(weir-bench-small-states PRIVATE weir::weir)

add_executable(weir-bench-row-lengths row_lengths.cc)
target_link_libraries(weir-bench-row-lengths PRIVATE weir::weir)

find_package(Eigen3 CONFIG QUIET)
if(TARGET Eigen3::Eigen)
  add_executable(weir-bench-solvers solvers/programs.cc)
  target_link_libraries(weir-bench-solvers PRIVATE weir::weir Eigen3::Eigen)
  target_include_directories(weir-bench-solvers PRIVATE ${PROJECT_SOURCE_DIR})
endif()

# The suite's driver finds each group's program by the group's name.
add_custom_target(weir-suite)
foreach(group arrays derivatives simulations fields numerics)
  add_executable(weir-suite-${group} suite/${group}.cc)
  target_link_libraries(weir-suite-${group} PRIVATE weir::weir)
  # The programs stay as a user wrote them, with integers converted to double implicitly.
  target_compile_options(weir-suite-${group} PRIVATE -Wno-conversion)
  set_target_properties(weir-suite-${group} PROPERTIES
      OUTPUT_NAME ${group} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/suite)
  add_dependencies(weir-suite weir-suite-${group})
endforeach()
