# A user's project. scripts/check-package.sh builds it outside the checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(ND_URL)
  include(FetchContent)
  # Under Make, these two folders and the definitions below give nd's files the relative paths and
  # flags that they have in build/release, so ccache has their objects already.
  FetchContent_Declare(nd GIT_REPOSITORY ${ND_URL} GIT_TAG main
                       SOURCE_DIR ${CMAKE_BINARY_DIR}/nd BINARY_DIR ${CMAKE_BINARY_DIR}/nd/build
                       PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build)
  FetchContent_MakeAvailable(nd)
  foreach(library IN ITEMS nd_nd nd_nn nd_updaters)
    target_compile_definitions(${library} PRIVATE ${library}_EXPORTS)  # as when they are shared
  endforeach()
else()
  find_package(nd 0.1 REQUIRED COMPONENTS nd nn updaters)
endif()

add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE nd::nd nd::nn nd::updaters)
