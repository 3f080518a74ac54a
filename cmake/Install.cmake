# What `cmake --install` puts where. Every path is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nd)
set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH programs_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_headers ${pkgconfig_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# nd_install_library(name package description requires static_requires static_libraries) installs
# nd::name, its headers and package.pc. The last two arguments are what a static build must link.
function(nd_install_library name package description requires static_requires libraries)
  set_property(TARGET nd_${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS nd_${name} EXPORT nd-targets)
  install(DIRECTORY lib${name}/include/ TYPE INCLUDE)

  get_target_property(file_name nd_${name} OUTPUT_NAME)
  if(ND_SHARED)
    set(libraries "")
  else()
    string(APPEND requires " ${static_requires}")
  endif()
  configure_file(cmake/library.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

nd_install_library(nd nd "Strided arrays, linear algebra, random draws and files" ""
                   "fmt libhwy libhwy-contrib sleef zlib libzip"
                   "${OpenMP_CXX_FLAGS} -pthread -l${CMAKE_DL_LIBS}")
get_target_property(onednn nd_nn LINK_LIBRARIES)
list(FILTER onednn INCLUDE REGEX dnnl)  # empty without oneDNN
nd_install_library(nn nd-nn "Activations, losses, convolution, autograd and layers"
                   "nd = ${PROJECT_VERSION}" "" "${onednn}")
nd_install_library(updaters nd-updaters "Updaters, schedules and their plugin interface"
                   "nd = ${PROJECT_VERSION}" "" "")

foreach(program IN ITEMS nd-fashion-mnist nd-validate nd-train)
  if(TARGET ${program})
    set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${programs_to_libraries})
    install(TARGETS ${program} OPTIONAL)
  endif()
endforeach()

install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/nd)

configure_package_config_file(cmake/nd-config.cmake.in nd-config.cmake
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(nd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT nd-targets NAMESPACE nd:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/nd-config.cmake ${PROJECT_BINARY_DIR}/nd-config-version.cmake
        DESTINATION ${package_folder})
if(NOT ND_SHARED)
  install(FILES cmake/Dependencies.cmake DESTINATION ${package_folder})
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Debian.cmake)
endif()
