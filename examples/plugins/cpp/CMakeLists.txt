cmake_minimum_required(VERSION 3.22)
project(nd_signum_plugin LANGUAGES C CXX)

if(NOT TARGET nd::updaters)
  find_package(nd REQUIRED)
endif()

add_library(nd-signum MODULE signum.cpp)
target_link_libraries(nd-signum PRIVATE nd::updaters)
