target_link_libraries(${target} PRIVATE nd::updaters)

# nd's side of torch_weights.py.
add_executable(run-saved-layers EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/run_saved_layers.cpp)
nd_configure(run-saved-layers)
target_compile_options(run-saved-layers PRIVATE -O0)
target_link_libraries(run-saved-layers PRIVATE nd::nn)
