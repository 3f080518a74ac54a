find_package(GTest REQUIRED)

# nd_configure_test(target libraries...) makes `target` a GoogleTest program.
function(nd_configure_test target)
  nd_configure(${target})
  # Tests spend their time inside the libraries, so optimising them only slows the build.
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE ${ARGN} fmt::fmt GTest::gtest_main)
endfunction()

# nd_add_tests(folder libraries...) makes one test program from each subfolder of `folder`:
# libnd/core/*.cpp become test-libnd-core. A subfolder's extra.cmake may add to ${target}.
function(nd_add_tests folder)
  file(GLOB areas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*)
  foreach(area IN LISTS areas)
    string(REPLACE "/" "-" target test-${area})
    file(GLOB sources CONFIGURE_DEPENDS ${area}/*_test.cpp)
    if(NOT sources)
      continue()
    endif()
    add_executable(${target} ${sources})
    nd_configure_test(${target} ${ARGN})
    add_test(NAME ${target} COMMAND ${target} --gtest_brief=1)
    set_tests_properties(${target} PROPERTIES TIMEOUT 900)
    include(${area}/extra.cmake OPTIONAL)
  endforeach()
endfunction()

nd_add_tests(libnd nd::nd)
nd_add_tests(libnn nd::nn)
nd_add_tests(libupdaters nd::updaters)
nd_add_tests(validation nd_validation)
if(TARGET nd-train)
  nd_add_tests(trainer nd::nd)
endif()

nd_add_tests(stress nd::nn nd::updaters)

# What takes gigabytes or minutes runs on request, by ./dev stress.
add_executable(nd-stress EXCLUDE_FROM_ALL stress/large_arrays.cpp stress/changing_shapes.cpp
               stress/every_float.cpp)
nd_configure_test(nd-stress nd::nn nd::updaters)
set_source_files_properties(stress/every_float.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_subdirectory(docs)

# For the optional comparison with PyTorch.
add_executable(nd-nn-evaluate EXCLUDE_FROM_ALL libnn/evaluate.cpp)
nd_configure(nd-nn-evaluate)
target_link_libraries(nd-nn-evaluate PRIVATE nd::nn)

if(TARGET nd-mixture-density)
  add_test(NAME example-mixture-density COMMAND nd-mixture-density)
endif()

add_test(NAME validation COMMAND nd-validate)
set_tests_properties(validation PROPERTIES TIMEOUT 1800)

# A few benchmarks of each kind must at least run.
if(TARGET nd-bench)
  add_test(NAME benchmarks
           COMMAND nd-bench --benchmark_min_time=0.00001 "--benchmark_filter=^table/copies| 16/")
  set_tests_properties(benchmarks PROPERTIES FAIL_REGULAR_EXPRESSION "ERROR OCCURRED")
  find_package(Python3 3.10 QUIET)
  if(Python3_FOUND)
    add_test(NAME peers-harness
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/bench/compare_test.py)
    set_tests_properties(peers-harness PROPERTIES
                         ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench/peers)
  endif()
endif()
