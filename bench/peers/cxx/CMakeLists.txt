# The C++ peers' workers. compare.py builds this apart from nd, since it wants -march=native.
cmake_minimum_required(VERSION 3.22)
project(nd_peers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_BUILD_TYPE Release)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()
find_package(OpenMP REQUIRED)
find_package(nlohmann_json REQUIRED)

# A compiler with a system root of its own must see this library but not the folder that holds it.
get_target_property(json nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
list(GET json 0 json)
file(COPY ${json}/nlohmann DESTINATION json)

add_library(peer OBJECT peer.cpp ../../harness/protocol.cpp)
target_include_directories(peer PUBLIC ../../.. PRIVATE ${PROJECT_BINARY_DIR}/json)
target_compile_options(peer PRIVATE -O0)

# add_peer(name) makes a worker from the files in the folder of that name.
function(add_peer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -march=native)
  target_link_libraries(${name} PRIVATE peer)
endfunction()

add_peer(limit)
target_link_libraries(limit PRIVATE OpenMP::OpenMP_CXX)

find_path(EIGEN Eigen/Core PATH_SUFFIXES eigen3)
if(EIGEN)
  add_peer(eigen)
  target_link_libraries(eigen PRIVATE OpenMP::OpenMP_CXX)
  target_include_directories(eigen SYSTEM PRIVATE ${EIGEN})
endif()

find_path(XTENSOR xtensor/containers/xarray.hpp)
if(XTENSOR)
  add_peer(xtensor)
  target_include_directories(xtensor SYSTEM PRIVATE ${XTENSOR})
  if(EXISTS ${XTENSOR}/xsimd)
    target_compile_definitions(xtensor PRIVATE XTENSOR_USE_XSIMD)
  endif()
endif()

find_path(ATEN ATen/core/Tensor.h)
find_library(TORCH_CPU torch_cpu)
find_library(C10 c10)
if(ATEN AND TORCH_CPU AND C10)
  add_peer(libtorch)
  target_include_directories(libtorch SYSTEM PRIVATE ${ATEN} ${ATEN}/torch/csrc/api/include)
  target_link_libraries(libtorch PRIVATE ${TORCH_CPU} ${C10})
  target_link_options(libtorch PRIVATE LINKER:--allow-shlib-undefined)
endif()
