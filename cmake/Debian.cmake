# `cpack` in the build folder makes one .deb of everything that is installed.

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_PACKAGE_NAME nd-toolkit)  # Debian has an unrelated "nd", which apt would prefer
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The nd maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "C++20 libraries and headers for n-dimensional arrays, linear algebra,\nneural networks and updaters, with the programs built on them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are opened at run time, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-openmp | libopenblas0, liblapacke")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS dataset-fashion-mnist)
# For the headers of nd/kernel/, nd/fmt.h and nd/interop/.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libhwy-dev, libsleef-dev, libfmt-dev, libdlpack-dev, libeigen3-dev")
include(CPack)
