# Compiles and runs the code in the manual. It is copied out while configuring, because the folder
# that clang-tidy reads is never built.
include(blocks.cmake)

set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(written "")
foreach(page IN LISTS pages)
  extract_blocks(${page} ${blocks})
endforeach()

# A test must not go on passing with a block that has left the manual.
file(GLOB_RECURSE stale ${blocks}/*)
list(REMOVE_ITEM stale ${written})
if(stale)
  file(REMOVE ${stale})
endif()

# A test that includes a fragment links this. Fragments that need MPI or CUDA are tested with those
# layers. The C and Fortran fragments are in callers/, which the test "install" builds.
add_library(weir_manual INTERFACE)
target_include_directories(weir_manual INTERFACE ${blocks})
add_test(NAME manual_is_covered COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/covered.py
                                        ${PROJECT_SOURCE_DIR} ${blocks})
set_tests_properties(manual_is_covered PROPERTIES LABELS manual)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
weir_test(manual_tests manual ${sources} callers/model.cc)
target_link_libraries(manual_tests PRIVATE weir_manual)

# OpenMP's threads are not built for the sanitizers. Without OpenMP, the loops run on one thread.
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND AND NOT WEIR_SANITIZE)
  target_link_libraries(manual_tests PRIVATE OpenMP::OpenMP_CXX)
else()
  target_compile_options(manual_tests PRIVATE -fopenmp-simd)
endif()

list(FILTER written INCLUDE REGEX "\\.cc$")
# That page's program needs weir::population and arguments. The test "install" builds and runs it.
list(FILTER written EXCLUDE REGEX "/population_models/")
foreach(source IN LISTS written)
  string(REGEX REPLACE "\\.cc$" "" path ${source})
  string(REGEX REPLACE "^.*/([^/]+)/([^/]+)$" "manual_\\1_\\2" name ${path})
  add_executable(${name} ${source})
  weir_label_needs(manual ${name})
  target_link_libraries(${name} PRIVATE weir::weir)
  # An example may name a value only to show it.
  target_compile_options(${name} PRIVATE -O0 -Wno-unused-variable -Wno-unused-but-set-variable)
  add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:${name}>
                                ${path}.txt)
  set_tests_properties(${name} PROPERTIES LABELS manual TIMEOUT 600)
endforeach()

add_test(NAME manual_walkthrough
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/walkthrough.py ${PROJECT_SOURCE_DIR}/docs/architecture.md
                 $<TARGET_FILE:manual_architecture_one_program_through_the_passes>)
add_test(NAME manual_generated_code
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/walkthrough.py ${PROJECT_SOURCE_DIR}/docs/code-generator.md
                 $<TARGET_FILE:manual_code_generator_an_example>)
set_tests_properties(manual_walkthrough manual_generated_code PROPERTIES LABELS manual)
