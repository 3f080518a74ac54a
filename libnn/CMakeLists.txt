nd_add_library(nn ndnn)
nd_interleave(src/activations/formulas.cpp)
target_link_libraries(nd_nn PUBLIC nd::nd)

# oneDNN is an optional convolution algorithm. Debian's CMake package for it demands OpenCL, so the
# library is found directly.
option(ND_ONEDNN "Offer oneDNN's convolution if it is installed" ON)
find_path(ND_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ND_ONEDNN_LIBRARY dnnl)
if(ND_ONEDNN AND ND_ONEDNN_INCLUDE_DIR AND ND_ONEDNN_LIBRARY)
  set_source_files_properties(src/conv/onednn_passes.cpp PROPERTIES COMPILE_DEFINITIONS ND_HAS_ONEDNN)
  target_include_directories(nd_nn SYSTEM PRIVATE ${ND_ONEDNN_INCLUDE_DIR})
  target_link_libraries(nd_nn PRIVATE ${ND_ONEDNN_LIBRARY})
endif()
