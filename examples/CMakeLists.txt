# nd_add_example(target source libraries...)
function(nd_add_example target source)
  add_executable(${target} ${source})
  nd_configure(${target})
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()


nd_add_example(nd-pca-least-squares pca_least_squares.cpp nd::nd)
nd_add_example(nd-mixture-density mixture_density.cpp nd::nn nd::updaters)
nd_add_example(nd-fashion-mnist fashion_mnist.cpp nd::nn nd::updaters)
