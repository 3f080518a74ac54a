#include "blas/onednn.h"

#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>

#include "blas/cblas.h"

namespace nd::blas {

OneDnn::OneDnn()
    : library_(std::vector<std::string>{"libdnnl.so.3", "libdnnl.so.2"},
               SharedObject::Binding::global),
      sgemm_(library_.require<Sgemm>("dnnl_sgemm")) {}

std::string OneDnn::describe() const {
  // dnnl_version_t starts with the major, minor and patch numbers.
  const int* const version = library_.require<const int*()>("dnnl_version")();
  const int isa = library_.require<int()>("dnnl_get_effective_cpu_isa")();
  const auto isa_name = library_.find<const char*(int)>("dnnl_cpu_isa2str");
  return fmt::format("{} (oneDNN {}.{}.{}, kernel {}, {} thread{}), for f32 products",
                     library_.owner("dnnl_sgemm"), version[0], version[1], version[2],
                     isa_name != nullptr ? isa_name(isa) : "unknown", num_threads(),
                     num_threads() == 1 ? "" : "s");
}

bool OneDnn::gemm(const GemmCall<float>& call) {
  const SerialScopeIf serial(1.0 * call.m * call.n * call.k < 1 << 18);
  const kernel::ForeignThreadsScope threads;
  const int status =
      sgemm_(call.transpose_a ? 'T' : 'N', call.transpose_b ? 'T' : 'N', call.m, call.n, call.k,
             call.alpha, call.a, call.lda, call.b, call.ldb, call.beta, call.c, call.ldc);
  if (status != 0) {
    fail<BackendError>("matmul: oneDNN failed with status {} on [{}, {}] by [{}, {}]", status,
                       call.m, call.k, call.k, call.n);
  }
  return true;
}

}  // namespace nd::blas
