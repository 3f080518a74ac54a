nd_add_library(nn ndnn)
target_link_libraries(nd_nn PUBLIC nd::nd)
