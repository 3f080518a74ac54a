# How nd's own targets are compiled. Every flag is private, so none reaches a user's target.

# nd_configure(target) applies the language level, warnings and sanitizers.
function(nd_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # Options structs are filled by designated initialisers that name only some members.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                         $<$<BOOL:${ND_WERROR}>:-Werror>)
  if(ND_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${ND_SANITIZE} -fno-sanitize-recover=all
                           -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${ND_SANITIZE})
    target_compile_definitions(${target} PRIVATE ND_SANITIZE)
  endif()
endfunction()

# nd_use_kernels(target) lets a target include <nd/kernel/...>.
function(nd_use_kernels target)
  # No contraction: a result must not depend on where the compiler chose to fuse. Without errno and
  # traps, plain loops vectorise and give the same values. Integer arithmetic wraps.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                         -fwrapv -fopenmp-simd -Wno-psabi
                         $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  target_compile_definitions(${target} PRIVATE $<$<BOOL:${ND_ONLY_BASELINE}>:ND_ONLY_BASELINE>)
  target_link_libraries(${target} PRIVATE fmt::fmt PkgConfig::ND_HIGHWAY PkgConfig::ND_SLEEF)
endfunction()

# nd_interleave(file...) has g++ interleave independent chains of arithmetic, as clang does anyway.
# It suits long formulas, and would upset loops that need every register.
function(nd_interleave)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
  endif()
endfunction()

# nd_add_library(name file_name) makes nd::name from include/ and src/ of the current folder.
function(nd_add_library name file_name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  if(ND_SHARED)
    add_library(nd_${name} SHARED ${sources})
  else()
    add_library(nd_${name} STATIC ${sources})
  endif()
  add_library(nd::${name} ALIAS nd_${name})
  nd_configure(nd_${name})
  nd_use_kernels(nd_${name})
  target_compile_options(nd_${name} PRIVATE -fno-semantic-interposition)
  # A library's calls to its own functions skip the dynamic linker's table.
  target_link_options(nd_${name} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>)
  target_include_directories(nd_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src)
  set_target_properties(nd_${name} PROPERTIES
    EXPORT_NAME ${name}
    OUTPUT_NAME ${file_name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()
