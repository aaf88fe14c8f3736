# list_kernels.py runs this to list the kernels of the benchmarks.
if(TARGET weir_workloads)
  add_executable(weir-compile-workloads compile_workloads.cc)
  target_include_directories(weir-compile-workloads PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(weir-compile-workloads PRIVATE weir_workloads weir_simulated_cuda)
  add_dependencies(weir-compile-workloads weir_simulated_nvrtc)
endif()
