# The plugins that the tests load: the two examples, and three faulty ones.
set(examples ${PROJECT_SOURCE_DIR}/examples/plugins)

function(nd_add_test_plugin name source)
  add_library(test-plugin-${name} MODULE ${source})
  nd_configure(test-plugin-${name})
  target_link_libraries(test-plugin-${name} PRIVATE nd::updaters)
  target_compile_definitions(test-plugin-${name} PRIVATE ${ARGN})
  set_target_properties(test-plugin-${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
  add_dependencies(${target} test-plugin-${name})
endfunction()

nd_add_test_plugin(qhm ${examples}/c/qhm.c)
nd_add_test_plugin(signum ${examples}/cpp/signum.cpp)
foreach(fault no_entry wrong_version taken_name)
  nd_add_test_plugin(${fault} ${CMAKE_CURRENT_LIST_DIR}/faulty_plugin.c FAULT_${fault})
endforeach()
target_compile_definitions(${target} PRIVATE
                           ND_TEST_PLUGINS="$<TARGET_FILE_DIR:test-plugin-qhm>")

# The ctypes example runs where NumPy is installed. Python cannot load a sanitized library.
find_package(Python3 3.10 QUIET COMPONENTS Interpreter NumPy)
if(Python3_NumPy_FOUND AND ND_SHARED AND NOT ND_SANITIZE)
  add_test(NAME example-ctypes COMMAND Python3::Interpreter -B ${examples}/python/nd_updaters.py
           $<TARGET_FILE:nd::updaters>)
  set_tests_properties(example-ctypes PROPERTIES
                       PASS_REGULAR_EXPRESSION "step 500: mean squared error 0[.]0000")
endif()
