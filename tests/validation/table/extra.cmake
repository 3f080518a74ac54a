target_link_libraries(${target} PRIVATE nd_validation_cases)
target_compile_definitions(${target} PRIVATE ND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
