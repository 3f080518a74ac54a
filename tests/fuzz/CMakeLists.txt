# libFuzzer targets for the file readers; scripts/fuzz.sh builds and runs them. Only the readers and
# the memory pool are instrumented. They take the place of their twins in build/release's libnd.
cmake_minimum_required(VERSION 3.22)
project(nd_fuzz LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/Dependencies.cmake)
find_package(nlohmann_json REQUIRED)
find_library(nd_library nd PATHS ${root}/build/release/lib NO_DEFAULT_PATH REQUIRED)

set(CMAKE_CXX_STANDARD 20)
include_directories(${root}/libnd/include ${root}/libnd/src)
link_libraries(${nd_library})

add_executable(fuzz-seeds seeds.cpp)

add_compile_options(-O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_definitions(ND_SANITIZE _GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,address,undefined)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/libnd/src/io/*.cpp)
add_library(readers OBJECT ${sources} ${root}/libnd/src/runtime/pool.cpp)
target_link_libraries(readers fmt::fmt ZLIB::ZLIB PkgConfig::ND_ZIP nlohmann_json::nlohmann_json)
foreach(target IN ITEMS binary csv)
  add_executable(fuzz-${target} ${target}.cpp)
  target_link_libraries(fuzz-${target} readers)
endforeach()
