# The manual's C and Fortran, built against an installed weir. BLOCKS is the folder of its fragments.
cmake_minimum_required(VERSION 3.25)
project(callers C CXX Fortran)

find_package(weir REQUIRED)
include_directories(${BLOCKS})

add_library(model OBJECT model.cc)
target_link_libraries(model PUBLIC weir::weir)

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE model)
target_compile_options(from_c PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)

add_executable(from_fortran from_fortran.F90)
target_link_libraries(from_fortran PRIVATE model weir::fortran)
target_compile_options(from_fortran PRIVATE
                       "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-fcheck=bounds>")
