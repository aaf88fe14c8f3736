add_subdirectory(population)

find_package(CLI11 CONFIG REQUIRED)
add_executable(weir-convert convert.cc)
target_link_libraries(weir-convert PRIVATE weir::weir CLI11::CLI11)

# A sanitizer's shadow memory would count as growth.
if(BUILD_TESTING AND NOT WEIR_SANITIZE AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The budget is the default one, scaled down with the size.
  add_test(NAME convert COMMAND weir-convert --log2-size 26 --budget 239MiB)
  add_test(NAME convert_full_size COMMAND weir-convert)
  set_tests_properties(convert_full_size PROPERTIES LABELS slow RUN_SERIAL ON)
endif()
