find_package(hwy CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(weir SHARED)
add_library(weir::weir ALIAS weir)
target_compile_features(weir PUBLIC cxx_std_20)
target_include_directories(weir PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(weir PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(weir PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                                   LINKER:-Bsymbolic-functions)
endif()

# A layer is the sources of one folder. It includes only the layers below it, which the test
# "layers" checks.
function(weir_layer name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(weir_${name} OBJECT ${sources})
  target_include_directories(weir_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include .)
  target_compile_options(weir_${name} PRIVATE -fno-semantic-interposition
                                              -fvisibility-inlines-hidden)
  target_link_libraries(weir_${name} PRIVATE ${ARGN})
  target_link_libraries(weir PRIVATE $<BUILD_INTERFACE:weir_${name}>)
endfunction()

weir_layer(core core Threads::Threads)
weir_layer(scheduler scheduler weir_core)
weir_layer(backends backends weir_scheduler)
weir_layer(cpu backends/cpu weir_backends hwy::hwy Threads::Threads)
weir_layer(ops ops weir_cpu)
weir_layer(interop interop weir_ops ZLIB::ZLIB)
weir_layer(stats stats weir_interop)
