find_package(Python3 3.10 QUIET)
find_package(Eigen3 QUIET NO_MODULE)
if(NOT Python3_FOUND OR NOT Eigen3_FOUND)
  message(STATUS "The docs' snippets are not checked: that needs Python and Eigen")
  return()
endif()

set(folders ${PROJECT_SOURCE_DIR})
foreach(target nd_nd nd_nn nd_updaters)
  list(APPEND folders $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
endforeach()
list(APPEND folders $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)

add_test(NAME docs-snippets
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/compile_snippets.py
                 ${CMAKE_CXX_COMPILER} -std=c++20 -DND_ONLY_BASELINE -w
                 "-I$<JOIN:${folders},;-I>"
         COMMAND_EXPAND_LISTS)
