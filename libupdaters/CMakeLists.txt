nd_add_library(updaters ndupdaters)
target_link_libraries(nd_updaters PUBLIC nd::nd PRIVATE ${CMAKE_DL_LIBS})
