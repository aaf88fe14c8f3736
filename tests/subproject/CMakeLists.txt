# A user's project that builds weir itself, from WEIR_URL or else from WEIR_FOLDER.
cmake_minimum_required(VERSION 3.25)
project(builds_weir C CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
enable_testing()

if(WEIR_URL)
  include(FetchContent)
  FetchContent_Declare(weir GIT_REPOSITORY ${WEIR_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weir)
else()
  add_subdirectory(${WEIR_FOLDER} _deps/weir-build)
endif()

add_executable(parent parent.cc)
target_link_libraries(parent PRIVATE weir::weir)
add_executable(parent_static ../install/plain.c)
target_link_libraries(parent_static PRIVATE weir::static)
