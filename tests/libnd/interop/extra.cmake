find_package(Eigen3 QUIET NO_MODULE)
target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:Eigen3::Eigen>)
