# These stand for other people's libraries, so they are built without nd's flags and sanitizers.
foreach(stub faulty_blas faulty_plugin)
  add_library(${stub} MODULE ${CMAKE_CURRENT_LIST_DIR}/${stub}.c)
  target_include_directories(${stub} PRIVATE ${PROJECT_SOURCE_DIR}/libupdaters/include)
endforeach()
add_dependencies(${target} nd-validate faulty_blas faulty_plugin)
target_compile_definitions(${target} PRIVATE
  ND_VALIDATE="$<TARGET_FILE:nd-validate>"
  FAULTY_BLAS="$<TARGET_FILE:faulty_blas>"
  FAULTY_PLUGIN="$<TARGET_FILE:faulty_plugin>")
