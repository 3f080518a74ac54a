# Stub libraries stand in for BLAS builds that are not re-entrant, lack a routine, or are ILP64.
foreach(stub IN ITEMS "serial;INTEGER=int32_t" "partial;WITHOUT_GEMV" "ilp64;INTEGER=int64_t")
  list(POP_FRONT stub name)
  add_library(stub-cblas-${name} MODULE ${CMAKE_CURRENT_LIST_DIR}/stub_cblas.c)
  target_compile_definitions(stub-cblas-${name} PRIVATE ${stub})
  string(TOUPPER ${name} upper)
  target_compile_definitions(${target} PRIVATE
                             ND_STUB_${upper}="$<TARGET_FILE_NAME:stub-cblas-${name}>")
  add_dependencies(${target} stub-cblas-${name})
endforeach()
target_compile_definitions(${target} PRIVATE ND_STUB_FOLDER="$<TARGET_FILE_DIR:stub-cblas-serial>/")

# The plain validation run covers `auto`.
foreach(backend IN ITEMS openblas blis netlib onednn builtin)
  add_test(NAME validation-${backend} COMMAND nd-validate --filter products,linalg)
  set_tests_properties(validation-${backend} PROPERTIES
                       ENVIRONMENT ND_BLAS=${backend} TIMEOUT 900)
endforeach()
