# A user's project, built against an installed weir.
cmake_minimum_required(VERSION 3.25)
project(uses_weir CXX)
find_package(weir REQUIRED)
add_executable(first first.cc)
target_link_libraries(first PRIVATE weir::weir)
