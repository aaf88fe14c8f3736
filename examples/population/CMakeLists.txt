find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# Everything but the command line, for tests and benchmarks to link.
file(GLOB sources CONFIGURE_DEPENDS analysis/*.cc inputs/*.cc model/*.cc parts/*.cc report/*.cc
     settings/*.cc tables/*.cc)
list(FILTER sources EXCLUDE REGEX "hdf5.cc$")
set(hdf5_sources tables/objects_hdf5.cc tables/sheet_hdf5.cc tables/tree_hdf5.cc)
add_library(weir_population_model STATIC ${sources})
target_include_directories(weir_population_model PUBLIC
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/..>)
target_link_libraries(weir_population_model PUBLIC weir::weir
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# CMake's FindHDF5 would need a C compiler as well.
option(WEIR_USE_HDF5 "Let weir-population read HDF5, if the library is installed" ON)
find_path(WEIR_HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial)
find_library(WEIR_HDF5_LIBRARY NAMES hdf5_serial hdf5 NAMES_PER_DIR)
if(WEIR_USE_HDF5 AND WEIR_HDF5_INCLUDE_DIR AND WEIR_HDF5_LIBRARY)
  add_library(weir_hdf5 INTERFACE)
  target_include_directories(weir_hdf5 SYSTEM INTERFACE ${WEIR_HDF5_INCLUDE_DIR})
  target_link_libraries(weir_hdf5 INTERFACE ${WEIR_HDF5_LIBRARY})
  target_compile_definitions(weir_hdf5 INTERFACE WEIR_HAS_HDF5)
  target_link_libraries(weir_population_model PRIVATE $<BUILD_INTERFACE:weir_hdf5>
                                                      $<INSTALL_INTERFACE:${WEIR_HDF5_LIBRARY}>)
  target_sources(weir_population_model PRIVATE ${hdf5_sources})
elseif(WEIR_USE_HDF5 AND WEIR_REQUIRE_DEPENDENCIES)
  message(FATAL_ERROR "HDF5 was not found. Install it, or set WEIR_USE_HDF5=OFF.")
else()
  message(STATUS "weir-population will not read HDF5")
  target_sources(weir_population_model PRIVATE tables/sheet_no_hdf5.cc)
endif()
weir_build_in_batches(weir_population_model)
# The benchmarks link their own sheet_no_hdf5.cc in place of these objects, so they stay separate.
set_source_files_properties(${hdf5_sources} tables/sheet_no_hdf5.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# weir::population adds the command line, so that a user's program can be all of weir-population.
add_library(weir_population STATIC cli/commands.cc cli/comparison.cc cli/notes.cc cli/program.cc
                                   cli/sample_command.cc)
add_library(weir::population ALIAS weir_population)
target_link_libraries(weir_population PUBLIC weir_population_model
                      PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>
                              $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(TARGET weir::mpi)
  target_sources(weir_population PRIVATE cli/launch_mpi.cc)
  target_link_libraries(weir_population PRIVATE weir::mpi)
else()
  target_sources(weir_population PRIVATE cli/launch_alone.cc)
endif()
weir_build_in_batches(weir_population)

add_executable(weir-population main.cc)
target_link_libraries(weir-population PRIVATE weir::population)
add_dependencies(weir_examples weir-population)

if(WEIR_INSTALL)
  set_target_properties(weir_population PROPERTIES EXPORT_NAME population)
  set_target_properties(weir_population_model PROPERTIES EXPORT_NAME population_model)
  set(headers ${CMAKE_INSTALL_INCLUDEDIR}/weir-population)
  install(TARGETS weir-population)
  install(TARGETS weir_population weir_population_model EXPORT weirPopulationTargets
          INCLUDES DESTINATION ${headers})
  install(EXPORT weirPopulationTargets NAMESPACE weir:: DESTINATION ${package_dir})
  install(DIRECTORY ./ DESTINATION ${headers}/population FILES_MATCHING PATTERN *.h
          PATTERN cli EXCLUDE PATTERN tables EXCLUDE)
endif()

if(BUILD_TESTING AND NOT WEIR_SANITIZE)
  add_test(NAME gwtc3_short_chain COMMAND python3 ${PROJECT_SOURCE_DIR}/tools/gwtc3_posterior.py
                                          $<TARGET_FILE:weir-population> --short)
  set_tests_properties(gwtc3_short_chain PROPERTIES LABELS examples SKIP_RETURN_CODE 77
                                                    PROCESSORS 2 COST 200)
endif()
