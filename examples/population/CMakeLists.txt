find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# Everything but the command line, for tests and benchmarks to link.
add_library(weir_population_model STATIC catalogue.cc fit.cc model.cc simulate.cc)
target_include_directories(weir_population_model PUBLIC .)
target_link_libraries(weir_population_model PUBLIC weir::weir)

add_executable(weir-population commands.cc main.cc notes.cc)
target_link_libraries(weir-population PRIVATE weir_population_model CLI11::CLI11
                                              nlohmann_json::nlohmann_json)
install(TARGETS weir-population)
