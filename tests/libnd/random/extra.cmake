# These tests feed chosen words to the generator's kernels.
target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/libnd/src)
