# A client loads these two libraries by path. Neither is installed.
file(GLOB sources CONFIGURE_DEPENDS *.cc api/*.cc libraries/*.cc)
add_library(weir_simulated_cuda SHARED ${sources})
weir_build_in_batches(weir_simulated_cuda)
target_include_directories(weir_simulated_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
find_package(Threads REQUIRED)
target_link_libraries(weir_simulated_cuda PRIVATE weir_ptx Threads::Threads)
# Its own names must not bind to a real driver's, and its violations must outlast dlclose.
target_link_options(weir_simulated_cuda PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)

# NVRTC opens its built-ins by bare name, which works only once they are loaded.
find_library(WEIR_NVRTC_BUILTINS nvrtc-builtins HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
add_library(weir_simulated_nvrtc MODULE ../nvrtc/nvrtc.cc)
target_include_directories(weir_simulated_nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(weir_simulated_nvrtc PRIVATE ${CUDA_nvrtc_LIBRARY} ${WEIR_NVRTC_BUILTINS}
                                                   ${CMAKE_DL_LIBS})
target_link_options(weir_simulated_nvrtc PRIVATE LINKER:--no-as-needed)

add_library(weir_simulated_nvrtc_path STATIC ../nvrtc/path.cc)
target_compile_definitions(weir_simulated_nvrtc_path
                           PRIVATE SIMULATED_NVRTC="$<TARGET_FILE:weir_simulated_nvrtc>")

file(GLOB tests CONFIGURE_DEPENDS tests/*.cc)
add_executable(simulator_tests ${tests})
weir_build_quickly(simulator_tests)
target_link_libraries(simulator_tests PRIVATE weir_simulated_cuda weir_simulated_nvrtc_path
                                              GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(simulator_tests weir_simulated_nvrtc)
weir_discover_tests(simulator_tests cuda)
