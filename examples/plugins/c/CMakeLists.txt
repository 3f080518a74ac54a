# A plugin in C needs nd's header alone, and links to nothing of nd.
cmake_minimum_required(VERSION 3.22)
project(nd_qhm_plugin LANGUAGES C CXX)

if(NOT TARGET nd::updaters)
  find_package(nd REQUIRED)
endif()

add_library(nd-qhm MODULE qhm.c)
target_include_directories(nd-qhm PRIVATE
                           $<TARGET_PROPERTY:nd::updaters,INTERFACE_INCLUDE_DIRECTORIES>)
