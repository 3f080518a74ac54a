# What the three libraries need. Tests, benchmarks and programs find their own packages.
# BLAS and LAPACK are opened at run time, so they are not here.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ND_HIGHWAY REQUIRED IMPORTED_TARGET libhwy>=1.0.3 libhwy-contrib)
pkg_check_modules(ND_SLEEF REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(ND_ZIP REQUIRED IMPORTED_TARGET libzip>=1.7)
