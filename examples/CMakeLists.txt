# Builds every example program.
add_custom_target(weir_examples)

add_subdirectory(population)
add_subdirectory(posteriordb)

find_package(CLI11 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
foreach(name convert navier-stokes reaction seismic topology wave)
  string(REPLACE - _ source ${name}.cc)
  add_executable(weir-${name} ${source})
  target_link_libraries(weir-${name} PRIVATE weir::weir CLI11::CLI11)
  add_dependencies(weir_examples weir-${name})
endforeach()
foreach(name navier-stokes seismic topology)
  target_link_libraries(weir-${name} PRIVATE ZLIB::ZLIB)
endforeach()

if(BUILD_TESTING)
  add_test(NAME reaction COMMAND weir-reaction --rings 40 --coupling 0.1 1GiB 2500KiB 1KiB)
  set_tests_properties(reaction PROPERTIES LABELS examples PASS_REGULAR_EXPRESSION
                       "at each step.*snapshots.*feeds back.*This call needs at least")
  add_test(NAME navier_stokes COMMAND weir-navier-stokes --cells 32 --steps 200 --budget 1MiB)
  add_test(NAME seismic COMMAND weir-seismic --cells 24 --budget 2MiB)
  add_test(NAME topology COMMAND weir-topology --height 16 --iterations 20)
  set_tests_properties(navier_stokes seismic topology PROPERTIES LABELS examples)
endif()

# A sanitizer's shadow memory would count as growth.
if(BUILD_TESTING AND NOT WEIR_SANITIZE AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The budget is the default one, scaled down with the size.
  add_test(NAME convert COMMAND weir-convert --log2-size 26 --budget 239MiB)
  add_test(NAME wave COMMAND weir-wave --cells 48 --iterations 25 --budget 1MiB)
  set_tests_properties(convert wave PROPERTIES LABELS examples)
  add_test(NAME convert_full_size COMMAND weir-convert)
  set_tests_properties(convert_full_size PROPERTIES LABELS slow RUN_SERIAL ON)
endif()
