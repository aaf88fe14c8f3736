# The tests mirror the layers. Each layer's tests are one program, <layer>_tests.
#
# Every test has one label, such as its layer's name, and the target label_<label> builds all that
# the tests with that label need. ctest starts the tests in descending order of COST. The tests that
# take two cores come first and the long ones next, so that the short ones fill the cores to the end.
find_package(dlpack CONFIG REQUIRED)
find_package(GTest CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
include(GoogleTest)

set(WEIR_TEST_MODULE_CACHE ${PROJECT_BINARY_DIR}/module-cache CACHE PATH
    "Where the CUDA tests keep the modules that NVRTC compiles")

# A change inside the library does not link the tests again.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

# weir_label_needs(LABEL TARGETS...)
function(weir_label_needs label)
  if(NOT TARGET label_${label})
    add_custom_target(label_${label})
  endif()
  if(ARGN)
    add_dependencies(label_${label} ${ARGN})
  endif()
endfunction()

# Compiles a target in batches and without optimisation. Most tests spend their time in the
# library, and optimising them would triple the time of the build.
function(weir_build_quickly target)
  target_compile_options(${target} PRIVATE -O0)
  weir_build_in_batches(${target})
endfunction()

# weir_discover_tests(TARGET LABEL [more test properties]): registers each GoogleTest case.
function(weir_discover_tests target label)
  weir_label_needs(${label} ${target})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 600 LABELS ${label} ${ARGN})
endfunction()

# weir_test(NAME LABEL SOURCES...)
function(weir_test name label)
  add_executable(${name} ${ARGN})
  weir_build_quickly(${name})
  target_link_libraries(${name} PRIVATE weir_test_support GTest::gtest_main)
  weir_discover_tests(${name} ${label})
endfunction()

# The reference evaluator does real arithmetic, so it is optimised. The table of operations is not.
file(GLOB support CONFIGURE_DEPENDS support/*.cc)
file(GLOB tables CONFIGURE_DEPENDS support/tables/*.cc)
add_library(weir_test_support STATIC ${support} ${tables})
weir_build_in_batches(weir_test_support)
set_source_files_properties(${tables} PROPERTIES COMPILE_OPTIONS -O0)
# Tests may look inside the library, whose internal namespaces are exported too.
target_include_directories(weir_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_test_support PUBLIC weir::weir GTest::gmock ${weir_abseil})
set_source_files_properties(support/files.cc PROPERTIES
                            COMPILE_DEFINITIONS WEIR_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# These stay optimised. The first compiles the library's vector functions into itself, and the
# others have long loops of their own.
set_source_files_properties(backends/cpu/math_test.cc backends/cpu/gemm_test.cc runtime/heap_test.cc
                            PROPERTIES COMPILE_OPTIONS $<IF:$<CONFIG:Debug>,-O1,-O2>)

foreach(layer core scheduler backends runtime ops interop solvers stats)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${layer}/*_test.cc)
  list(FILTER sources EXCLUDE REGEX "^(backends/cuda/|interop/mpi/|runtime/heap_test)")
  weir_test(${layer}_tests ${layer} ${sources})
  target_link_libraries(${layer}_tests PRIVATE dlpack::dlpack hwy::hwy nlohmann_json::nlohmann_json)
endforeach()
# This is a program of its own because it replaces the global operator new.
weir_test(heap_tests runtime runtime/heap_test.cc)

add_test(NAME layers COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/layers.sh ${PROJECT_SOURCE_DIR})
set_tests_properties(layers PROPERTIES LABELS layers)
weir_label_needs(layers)

if(WEIR_BUILD_EXAMPLES AND WEIR_INSTALL AND NOT WEIR_SANITIZE)
  add_test(NAME install COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/install/run.sh
                                ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
  set_tests_properties(install PROPERTIES LABELS install COST 100)
  weir_label_needs(install weir weir_static weir-population)
  if(TARGET weir_mpi)
    weir_label_needs(install weir_mpi)
  endif()
endif()

# The test "install" builds these as projects of their own. This target gives clang-tidy their flags.
find_package(Eigen3 CONFIG QUIET)
file(GLOB embedding CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/embedding/*/*.cc)
add_library(weir_embedding_examples OBJECT EXCLUDE_FROM_ALL ${embedding})
target_link_libraries(weir_embedding_examples PRIVATE weir::weir dlpack::dlpack
                                                      $<TARGET_NAME_IF_EXISTS:Eigen3::Eigen>
                                                      $<TARGET_NAME_IF_EXISTS:weir::mpi>)

if(WEIR_BUILD_EXAMPLES)
  file(GLOB population_sources CONFIGURE_DEPENDS examples/*_test.cc)
  weir_test(examples_tests examples ${population_sources})
  target_link_libraries(examples_tests PRIVATE weir_population_model
                                               $<TARGET_NAME_IF_EXISTS:weir_hdf5>)
  add_test(NAME population_cli COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/population_cli.sh
                                       $<TARGET_FILE:weir-population>)
  set_tests_properties(population_cli PROPERTIES LABELS examples COST 10)
  weir_label_needs(examples weir_examples)
endif()

add_subdirectory(manual)

# MPI's own threads are not built for ThreadSanitizer.
if(TARGET weir::mpi AND NOT WEIR_SANITIZE MATCHES thread)
  add_subdirectory(interop/mpi)
endif()

if(WEIR_USE_CUDA AND CUDAToolkit_FOUND)
  foreach(tool cuda_simulator cuda_probe cuda_kernels gpu_bundle)
    add_subdirectory(${PROJECT_SOURCE_DIR}/tools/${tool} ${PROJECT_BINARY_DIR}/tools/${tool})
  endforeach()
  add_subdirectory(backends/cuda)
endif()
