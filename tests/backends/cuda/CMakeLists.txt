# Here the backend runs on the simulated driver. The tests of this folder also run on a real GPU,
# and those of simulated/ look at the simulator's counts and plant faults in it.
set(simulated WEIR_DEVICE=cuda WEIR_CACHE_DIR=${WEIR_TEST_MODULE_CACHE})
foreach(library CUDA_DRIVER CUBLAS CUSOLVER CUFFT)
  list(APPEND simulated WEIR_${library}=$<TARGET_FILE:weir_simulated_cuda>)
endforeach()

function(cuda_test name)
  add_executable(${name} ${ARGN})
  weir_build_quickly(${name})
  target_link_libraries(${name} PRIVATE weir_test_support GTest::gtest_main)
  add_dependencies(${name} weir_simulated_cuda weir_simulated_nvrtc)
  set_target_properties(${name} PROPERTIES CROSSCOMPILING_EMULATOR "env;${simulated}")
  weir_discover_tests(${name} cuda TIMEOUT 900 COST 1)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
cuda_test(cuda_tests ${sources} ../../ops/control/host_test.cc)
target_link_libraries(cuda_tests PRIVATE dlpack::dlpack)

if(WEIR_BUILD_EXAMPLES AND NOT WEIR_SANITIZE)
  add_test(NAME cuda_examples COMMAND env ${simulated} python3 ${CMAKE_CURRENT_SOURCE_DIR}/examples.py
                                      $<TARGET_FILE_DIR:weir-population>)
  set_tests_properties(cuda_examples PROPERTIES LABELS cuda COST 100)
  weir_label_needs(cuda weir_examples)
endif()

file(GLOB sources CONFIGURE_DEPENDS simulated/*_test.cc)
cuda_test(simulated_cuda_tests ${sources})
target_link_libraries(simulated_cuda_tests PRIVATE weir_simulated_cuda weir_simulated_nvrtc_path
                                                   weir_manual)

find_package(nlohmann_json CONFIG REQUIRED)
target_link_libraries(simulated_cuda_tests PRIVATE nlohmann_json::nlohmann_json)
if(TARGET weir_population_model)
  target_link_libraries(simulated_cuda_tests PRIVATE weir_population_model)
  target_compile_definitions(simulated_cuda_tests PRIVATE WEIR_HAS_POPULATION)
endif()
