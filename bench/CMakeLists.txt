find_package(benchmark REQUIRED)
find_package(nlohmann_json REQUIRED)

# Nothing refers to a family by name, so a linker would leave it behind in a static library.
file(GLOB sources CONFIGURE_DEPENDS libnd/*.cpp libnn/*.cpp libupdaters/*.cpp)
add_library(nd_workloads OBJECT harness/workload.cpp ${sources})
target_include_directories(nd_workloads PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(nd_workloads PUBLIC nd::nd fmt::fmt
                      $<TARGET_NAME_IF_EXISTS:nd::nn> $<TARGET_NAME_IF_EXISTS:nd::updaters>)
target_compile_options(nd_workloads PRIVATE -O2)

add_executable(nd-bench harness/bench_main.cpp)
target_link_libraries(nd-bench PRIVATE nd_workloads nd_validation_cases benchmark::benchmark)

add_executable(nd-bench-worker harness/worker_main.cpp harness/protocol.cpp)
target_link_libraries(nd-bench-worker PRIVATE nd_workloads nlohmann_json::nlohmann_json)
target_compile_definitions(nd-bench-worker PRIVATE ND_VERSION="${PROJECT_VERSION}")
set_source_files_properties(harness/protocol.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(nd-scaling scaling.cpp)
target_link_libraries(nd-scaling PRIVATE nd::nn nd::updaters fmt::fmt)

foreach(target nd_workloads nd-bench nd-bench-worker nd-scaling)
  nd_configure(${target})
endforeach()

# peers/cxx is a project of its own. This target is never built; it gives its files to the linter.
add_library(nd_peer_sources OBJECT EXCLUDE_FROM_ALL peers/cxx/peer.cpp peers/cxx/limit/limit.cpp)
nd_configure(nd_peer_sources)
target_include_directories(nd_peer_sources PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(nd_peer_sources PRIVATE OpenMP::OpenMP_CXX)
