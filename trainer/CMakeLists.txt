find_package(CLI11 REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
pkg_check_modules(ND_UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(nd-train ${sources})
nd_configure(nd-train)
# The time goes into the libraries, so more optimisation would only slow the build.
target_compile_options(nd-train PRIVATE -O1)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS ND_VERSION="${PROJECT_VERSION}")
target_include_directories(nd-train PRIVATE .)
target_link_libraries(nd-train PRIVATE nd::nn nd::updaters fmt::fmt ZLIB::ZLIB Threads::Threads
                      CLI11::CLI11 tomlplusplus::tomlplusplus PkgConfig::ND_UTF8PROC)

# Open MPI does not free what it allocates, which LeakSanitizer would report.
option(ND_MPI "Let nd-train run under mpirun, if MPI is installed" ON)
if(ND_MPI AND NOT ND_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  target_link_libraries(nd-train PRIVATE MPI::MPI_C)
  set_source_files_properties(run/ranks.cpp PROPERTIES
                              COMPILE_DEFINITIONS "ND_MPI;OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX")
  set_target_properties(nd-train PROPERTIES ND_MPIEXEC ${MPIEXEC_EXECUTABLE})
endif()
