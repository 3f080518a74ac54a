nd_add_library(nd nd)
nd_interleave(src/elementwise/exponential.cpp src/elementwise/trigonometric.cpp)
# Its worker threads outlive a dlclose.
target_link_options(nd_nd PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
target_link_libraries(nd_nd PRIVATE OpenMP::OpenMP_CXX Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})

# Only headers, so a program that links the static library does not need it.
find_package(nlohmann_json 3.10 REQUIRED)
target_link_libraries(nd_nd PRIVATE PkgConfig::ND_ZIP $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
