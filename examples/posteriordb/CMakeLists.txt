find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_library(weir_posteriordb STATIC data.cc example.cc)
weir_build_in_batches(weir_posteriordb)
target_include_directories(weir_posteriordb PRIVATE ..)
target_link_libraries(weir_posteriordb PUBLIC weir::weir
                                       PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

foreach(name diamonds eight_schools garch gp_pois_regr gp_regression hmm kilpisjarvi lynx_hare)
  string(REPLACE _ - target weir-${name})
  add_executable(${target} ${name}.cc)
  target_link_libraries(${target} PRIVATE weir_posteriordb)
  add_dependencies(weir_examples ${target})
  if(BUILD_TESTING)
    add_test(NAME ${name}_simulated COMMAND ${target} --chains 2 --warmup 150 --draws 100)
    set_tests_properties(${name}_simulated PROPERTIES LABELS examples)
    # A sanitizer would make a run of full length take minutes.
    if(NOT WEIR_SANITIZE)
      add_test(NAME ${name}_reference COMMAND python3 ${PROJECT_SOURCE_DIR}/tests/examples/posteriordb_check.py
                                              ${name} $<TARGET_FILE:${target}>)
      set_tests_properties(${name}_reference PROPERTIES LABELS examples SKIP_RETURN_CODE 77)
    endif()
  endif()
endforeach()
