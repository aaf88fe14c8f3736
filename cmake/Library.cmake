# The library: one object target for each layer, linked into libweir.so and libweir.a.
find_package(absl CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Debian's CMake package for libzip fails unless libzip's command-line tools are installed too.
find_path(WEIR_LIBZIP_INCLUDE_DIR zipconf.h REQUIRED)
find_library(WEIR_LIBZIP_LIBRARY zip REQUIRED)

# No public header names Abseil and none of its symbols is exported, so a host may link its own.
set(weir_abseil absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector
                absl::str_format absl::strings)

add_library(weir SHARED)
add_library(weir::weir ALIAS weir)
set_target_properties(weir PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(weir PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                                   LINKER:-Bsymbolic-functions)
  set_property(TARGET weir PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

# The static library has the same objects. Its dependencies are repeated in
# cmake/weirConfig.cmake.in and cmake/weir.pc.in.
add_library(weir_static STATIC)
add_library(weir::static ALIAS weir_static)
set_target_properties(weir_static PROPERTIES OUTPUT_NAME weir EXPORT_NAME static)
target_link_libraries(weir_static PRIVATE ${weir_abseil} hwy::hwy Threads::Threads ${CMAKE_DL_LIBS}
                                          $<BUILD_INTERFACE:${WEIR_LIBZIP_LIBRARY}>)

foreach(library weir weir_static)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  if(NOT WEIR_INSTALL)
    set_property(TARGET ${library} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

# A .mod file is tied to its compiler, so the target that links this compiles the module itself.
add_library(weir_fortran INTERFACE)
add_library(weir::fortran ALIAS weir_fortran)
set_target_properties(weir_fortran PROPERTIES EXPORT_NAME fortran)
target_sources(weir_fortran INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/weir/weir.f90>)

# weir_layer(NAME FOLDER [EXCLUDE regex] [LINK targets...])
# A layer is the sources under one folder. The test "layers" checks what each may include.
function(weir_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" EXCLUDE LINK)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.cc)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(weir_${name} OBJECT ${sources})
  target_include_directories(weir_${name} PRIVATE include .)
  target_compile_options(weir_${name} PRIVATE -fno-semantic-interposition
                                              -fvisibility-inlines-hidden)
  target_link_libraries(weir_${name} PRIVATE ${weir_abseil} ${arg_LINK})
  weir_build_in_batches(weir_${name})
  target_link_libraries(weir PRIVATE $<BUILD_INTERFACE:weir_${name}>)
  target_sources(weir_static PRIVATE $<TARGET_OBJECTS:weir_${name}>)
endfunction()

weir_layer(core core LINK Threads::Threads)
weir_layer(scheduler scheduler)
weir_layer(backends backends EXCLUDE "^backends/(cpu|cuda)/" LINK ${CMAKE_DL_LIBS})

string(REGEX MATCH "^(x86_64|AMD64|amd64)$" is_x86 "${CMAKE_SYSTEM_PROCESSOR}")
if(is_x86)
  weir_layer(cpu backends/cpu EXCLUDE /absent/ LINK hwy::hwy Threads::Threads)
  find_path(WEIR_XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
  target_include_directories(weir_cpu SYSTEM PRIVATE ${WEIR_XBYAK_INCLUDE_DIR})
else()
  weir_layer(cpu backends/cpu EXCLUDE "/x86/[^/]*$" LINK hwy::hwy Threads::Threads)
endif()

# Without this flag, GCC copies the tables of Highway 1.0 to the stack at each use, and a sort takes
# seven times as long.
set_source_files_properties(backends/cpu/linalg/vqsort.cc
                            PROPERTIES COMPILE_OPTIONS -fmerge-all-constants)

# weir_read_text(VARIABLE FOLDER SUFFIX NAMES...): joins the texts of some files.
function(weir_read_text variable folder suffix)
  foreach(name IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name}${suffix})
    file(READ ${folder}/${name}${suffix} text)
    string(APPEND all "${text}")
  endforeach()
  set(${variable} "${all}" PARENT_SCOPE)
endfunction()

# Only the toolkit's headers are needed here. Its libraries are loaded when a GPU is first used.
if(WEIR_USE_CUDA AND CUDAToolkit_FOUND)
  weir_layer(cuda backends/cuda EXCLUDE /absent/)
  weir_read_text(device_text backends/cuda/device .cuh elements functions scopes scan)
  weir_read_text(scatter_text backends/cuda/device .cuh scatter)
  weir_read_text(library_text backends/cuda/device .cuh library radix_sort)
  weir_read_text(small_text backends/linalg/small .inc numbers factorise hermitian svd schur)
  configure_file(backends/cuda/codegen/device_text.h.in generated/backends/cuda/device_text.h @ONLY)
  target_include_directories(weir_cuda PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_include_directories(weir_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(weir_cuda PRIVATE WEIR_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
else()
  weir_layer(cuda backends/cuda/absent)
endif()

weir_layer(runtime runtime)
weir_layer(ops ops)

weir_layer(interop interop EXCLUDE "^interop/mpi/" LINK dlpack::dlpack ${WEIR_LIBZIP_LIBRARY})
target_include_directories(weir_interop SYSTEM PRIVATE ${WEIR_LIBZIP_INCLUDE_DIR})
weir_layer(solvers solvers)
weir_layer(stats stats)

# MPI support is a separate library, so that only the programs that ask for it depend on MPI.
if(WEIR_USE_MPI AND MPI_CXX_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS interop/mpi/*.cc)
  add_library(weir_mpi STATIC ${sources})
  add_library(weir::mpi ALIAS weir_mpi)
  set_target_properties(weir_mpi PROPERTIES EXPORT_NAME mpi)
  target_include_directories(weir_mpi PRIVATE include .)
  target_compile_definitions(weir_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(weir_mpi PUBLIC MPI::MPI_CXX weir)
  target_include_directories(weir_mpi SYSTEM PRIVATE
                             $<TARGET_PROPERTY:absl::base,INTERFACE_INCLUDE_DIRECTORIES>)
  if(NOT WEIR_INSTALL)
    set_property(TARGET weir_mpi PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endif()
