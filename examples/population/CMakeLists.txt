add_library(weir_population_model STATIC catalogue.cc model.cc)
target_include_directories(weir_population_model PUBLIC .)
target_link_libraries(weir_population_model PUBLIC weir::weir)
