# A user's project, built against an installed weir.
cmake_minimum_required(VERSION 3.25)
project(uses_weir CXX Fortran)

find_package(weir 0.1 REQUIRED)
if(TARGET hwy::hwy)
  message(FATAL_ERROR "The shared library should need no other package.")
endif()
find_package(weir REQUIRED COMPONENTS static)

add_library(first_object OBJECT ${FIRST})
target_link_libraries(first_object PRIVATE weir::weir)
add_executable(first $<TARGET_OBJECTS:first_object>)
target_link_libraries(first PRIVATE weir::weir)
add_executable(first_static $<TARGET_OBJECTS:first_object>)
target_link_libraries(first_static PRIVATE weir::static)

add_executable(module_test module_test.f90 exports.cc)
target_link_libraries(module_test PRIVATE weir::weir weir::fortran)
target_compile_options(module_test PRIVATE
                       "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-fcheck=bounds>")
