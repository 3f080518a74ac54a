add_library(test-trainer-plugin MODULE ${PROJECT_SOURCE_DIR}/examples/plugins/c/qhm.c)
target_link_libraries(test-trainer-plugin PRIVATE nd::updaters)
add_dependencies(${target} nd-train test-trainer-plugin)
target_compile_definitions(${target} PRIVATE
  ND_TRAIN="$<TARGET_FILE:nd-train>"
  ND_MPIEXEC="$<TARGET_PROPERTY:nd-train,ND_MPIEXEC>"
  ND_PLUGIN="$<TARGET_FILE:test-trainer-plugin>"
  ND_CONFIGS="${PROJECT_SOURCE_DIR}/examples/configs")
