nd_add_library(nd nd)
target_link_libraries(nd_nd PRIVATE OpenMP::OpenMP_CXX Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_link_libraries(nd_nd PRIVATE PkgConfig::ND_ZIP $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
