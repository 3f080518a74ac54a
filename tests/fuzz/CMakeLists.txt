# libFuzzer targets for the file readers; scripts/fuzz.sh builds and runs them. Only the readers and
# the memory pool are compiled here. The rest of libnd is build/release's object files.
cmake_minimum_required(VERSION 3.22)
project(nd_fuzz LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/Dependencies.cmake)
find_package(nlohmann_json REQUIRED)

set(CMAKE_CXX_STANDARD 20)
include_directories(${root}/libnd/include ${root}/libnd/src)
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_compile_definitions(ND_SANITIZE _GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)

set(instrumented "^io/|^runtime/(pool|system_memory)")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${root}/libnd/src ${root}/libnd/src/*.cpp)
set(objects ${sources})
list(FILTER sources INCLUDE REGEX ${instrumented})
list(FILTER objects EXCLUDE REGEX ${instrumented})
list(TRANSFORM sources PREPEND ${root}/libnd/src/)
list(TRANSFORM objects REPLACE ".+" ${root}/build/release/libnd/CMakeFiles/nd_nd.dir/src/\\0.o)
add_library(readers STATIC ${sources} ${objects})
target_link_libraries(readers fmt::fmt ZLIB::ZLIB nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
                      PkgConfig::ND_ZIP PkgConfig::ND_HIGHWAY PkgConfig::ND_SLEEF)

foreach(target IN ITEMS seeds binary csv)
  add_executable(fuzz-${target} ${target}.cpp)
  target_link_libraries(fuzz-${target} readers $<$<NOT:$<STREQUAL:${target},seeds>>:-fsanitize=fuzzer>)
endforeach()
