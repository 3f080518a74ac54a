find_package(CLI11 REQUIRED)

# nd_configure_validation(target) keeps reference arithmetic as it is written. Integers wrap.
function(nd_configure_validation target)
  nd_configure(${target})
  target_compile_options(${target} PRIVATE -O1 -ffp-contract=off -fwrapv)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS runner/*.cpp)
add_library(nd_validation STATIC ${sources})
nd_configure_validation(nd_validation)
target_link_libraries(nd_validation PUBLIC nd::nd fmt::fmt)

# Nothing refers to a family by name, so a linker would leave it behind in a static library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS cases/*.cpp reference/*.cpp)
add_library(nd_validation_cases OBJECT ${sources})
nd_configure_validation(nd_validation_cases)
target_link_libraries(nd_validation_cases PUBLIC nd_validation
                      $<TARGET_NAME_IF_EXISTS:nd::nn> $<TARGET_NAME_IF_EXISTS:nd::updaters>)

file(GLOB sources CONFIGURE_DEPENDS program/*.cpp)
add_executable(nd-validate ${sources})
nd_configure_validation(nd-validate)
target_compile_options(nd-validate PRIVATE -O0)
target_link_libraries(nd-validate PRIVATE nd_validation_cases CLI11::CLI11 ${CMAKE_DL_LIBS})
target_compile_definitions(nd-validate PRIVATE ND_VERSION="${PROJECT_VERSION}")
