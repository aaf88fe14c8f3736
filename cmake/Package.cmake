# cpack makes a .tar.gz by default, and a Debian package with -G DEB.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_VENDOR weir)
set(CPACK_PACKAGE_CONTACT "The weir project")
set(CPACK_PACKAGE_DESCRIPTION "Libraries and headers for C++, C and Fortran.")
set(CPACK_PACKAGE_FILE_NAME weir-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# Depends lists the shared libraries that weir loads. Only libweir.a needs the -dev packages.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0 | liblapack.so.3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libabsl-dev, libhwy-dev, libzip-dev")

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "/\\.[a-z_]*cache/")
include(CPack)
