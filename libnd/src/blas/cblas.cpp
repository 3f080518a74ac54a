#include "blas/cblas.h"

#include <nd/kernel/fail.h>
#include <nd/runtime/threads.h>

namespace nd::blas {
namespace {

constexpr int row_major = 101;

constexpr int transposition(bool is_transposed) { return is_transposed ? 112 : 111; }

constexpr int narrow(std::int64_t size) { return static_cast<int>(size); }

}  // namespace

Cblas::Cblas(std::span<const std::string> files) : library_(files, SharedObject::Binding::own) {
  single_ = find_routines<float>('s');
  double_ = find_routines<double>('d');
  if (library_.address("MKL_Get_Version_String") != nullptr) {
    adopt_mkl();
  } else if (library_.address("openblas_get_config") != nullptr) {
    adopt_openblas();
  } else if (library_.address("bli_info_get_version_str") != nullptr) {
    adopt_blis();
  } else if (library_.address("RowMajorStrg") != nullptr) {
    // netlib's CBLAS keeps the layout of the call in progress in this global.
    version_ = "netlib reference BLAS";
  }
  refuse_64_bit_integers();
}

template <class T>
Cblas::Routines<T> Cblas::find_routines(char prefix) const {
  const auto bind = [&]<class Function>(Function*& routine, const char* name) {
    routine = library_.require<Function>(std::string("cblas_") + prefix + name);
  };
  Routines<T> routines;
  bind(routines.gemm, "gemm");
  bind(routines.gemv, "gemv");
  bind(routines.dot, "dot");
  bind(routines.axpy, "axpy");
  return routines;
}

void Cblas::refuse_64_bit_integers() const {
  // Read in 32 bits this length is 1. Read in 64 it is negative, and the sum is empty.
  constexpr std::int64_t length = -(std::int64_t{1} << 32) + 1;
  const auto dot =
      library_
          .require<double(std::int64_t, const double*, std::int64_t, const double*, std::int64_t)>(
              "cblas_ddot");
  const double one = 1;
  const SerialScope serial;
  const Call call(*this);
  if (dot(length, &one, 1, &one, 1) != 1) {
    fail<BackendError>("{} takes 64-bit integers (ILP64); nd needs a 32-bit build (LP64)",
                       library_.owner("cblas_ddot"));
  }
}

void Cblas::adopt_openblas() {
  enum Threading { serial, pthreads, openmp };
  const int threading = library_.require<int()>("openblas_get_parallel")();
  // The configuration starts "OpenBLAS 0.3.21 ", and goes on to list build flags.
  const std::string config = library_.require<const char*()>("openblas_get_config")();
  version_ = fmt::format("{}, kernel {}", config.substr(0, config.find(' ', config.find(' ') + 1)),
                         library_.require<const char*()>("openblas_get_corename")());
  // The serial build shares its buffers without a lock, and the pthreads build its thread count.
  is_reentrant_ = threading == openmp;
  if (threading == serial) return;
  // The library's OpenMP runtime is not always the one that nd was built with.
  set_threads_ =
      library_.find<void(int)>(is_reentrant_ ? "omp_set_num_threads" : "openblas_set_num_threads");
  get_threads_ =
      library_.find<int()>(is_reentrant_ ? "omp_get_max_threads" : "openblas_get_num_threads");
}

void Cblas::adopt_blis() {
  version_ = fmt::format("BLIS {}", library_.require<const char*()>("bli_info_get_version_str")());
  const auto query = library_.find<int()>("bli_arch_query_id");
  const auto name = library_.find<const char*(int)>("bli_arch_string");
  if (query != nullptr && name != nullptr) version_ += fmt::format(", kernel {}", name(query()));
  // BLIS starts every thread that it is allowed, however small the product.
  least_shared_work_ = 1 << 23;
  // Its thread count is global before 2.0, so calls take turns.
  const auto has_threads = library_.find<int()>("bli_info_get_enable_threading");
  if (has_threads != nullptr && has_threads() != 0)
    set_blis_threads_ = library_.find<void(std::int64_t)>("bli_thread_set_num_threads");
}

void Cblas::adopt_mkl() {
  // Its default, Intel's OpenMP runtime, gives wrong results beside GCC's. This must come first.
  constexpr int gnu_threading = 3;
  if (const auto set_layer = library_.find<int(int)>("MKL_Set_Threading_Layer"))
    set_layer(gnu_threading);
  char text[256] = {};
  library_.require<void(char*, int)>("MKL_Get_Version_String")(text, sizeof(text) - 1);
  version_ = text;
  version_.erase(version_.find_last_not_of(' ') + 1);
  set_local_threads_ = library_.require<int(int)>("MKL_Set_Num_Threads_Local");
  is_reentrant_ = true;
}

std::string Cblas::describe() const {
  const Call call(*this);
  const bool follows_nd = set_blis_threads_ != nullptr || set_local_threads_ != nullptr;
  const int threads = get_threads_ != nullptr ? get_threads_() : follows_nd ? num_threads() : 1;
  return fmt::format("{} ({}, {} thread{})", library_.owner("cblas_dgemm"), version_, threads,
                     threads == 1 ? "" : "s");
}

Cblas::Call::Call(const Cblas& blas) : blas_(blas), turn_(blas.is_reentrant_) {
  const int threads = num_threads();
  if (blas.set_local_threads_ != nullptr) host_threads_ = blas.set_local_threads_(threads);
  if (blas.set_blis_threads_ != nullptr) blas.set_blis_threads_(threads);
  if (blas.set_threads_ != nullptr && blas.get_threads_ != nullptr) {
    const int found = blas.get_threads_();
    if (found == threads) return;
    host_threads_ = found;
    blas.set_threads_(threads);
  }
}

Cblas::Call::~Call() {
  if (blas_.set_local_threads_ != nullptr) {
    blas_.set_local_threads_(host_threads_);
  } else if (host_threads_ != 0) {
    blas_.set_threads_(host_threads_);
  }
}

template <class T>
bool Cblas::multiply(const Routines<T>& routines, const GemmCall<T>& call) const {
  const SerialScopeIf serial(1.0 * call.m * call.n * call.k < least_shared_work_);
  const Call scope(*this);
  const int m = narrow(call.m);
  const int n = narrow(call.n);
  const int k = narrow(call.k);
  const int lda = narrow(call.lda);
  const int ldb = narrow(call.ldb);
  const int a_step = call.transpose_a ? lda : 1;  // along the sum, if the operand is a vector
  const int b_step = call.transpose_b ? 1 : ldb;
  // gemv scales its output by beta, which in some libraries keeps a stale NaN.
  for (int i = 0; call.beta == 0 && (m == 1 || n == 1) && i < m * n; ++i)
    call.c[n == 1 ? i * call.ldc : i] = 0;

  if (m == 1 && n == 1) {
    *call.c = call.alpha * routines.dot(k, call.a, a_step, call.b, b_step) + call.beta * *call.c;
  } else if (n == 1) {
    const bool flips = call.transpose_a;
    routines.gemv(row_major, transposition(flips), flips ? k : m, flips ? m : k, call.alpha, call.a,
                  lda, call.b, b_step, call.beta, call.c, narrow(call.ldc));
  } else if (m == 1) {
    const bool flips = !call.transpose_b;
    routines.gemv(row_major, transposition(flips), flips ? k : n, flips ? n : k, call.alpha, call.b,
                  ldb, call.a, a_step, call.beta, call.c, 1);
  } else {
    routines.gemm(row_major, transposition(call.transpose_a), transposition(call.transpose_b), m, n,
                  k, call.alpha, call.a, lda, call.b, ldb, call.beta, call.c, narrow(call.ldc));
  }
  return true;
}

template <class T>
bool Cblas::add(const Routines<T>& routines, const AxpyCall<T>& call) const {
  const SerialScopeIf serial(call.n < least_shared_work_);
  const Call scope(*this);
  routines.axpy(narrow(call.n), call.alpha, call.x, narrow(call.x_step), call.y,
                narrow(call.y_step));
  return true;
}

template bool Cblas::multiply(const Routines<float>&, const GemmCall<float>&) const;
template bool Cblas::multiply(const Routines<double>&, const GemmCall<double>&) const;
template bool Cblas::add(const Routines<float>&, const AxpyCall<float>&) const;
template bool Cblas::add(const Routines<double>&, const AxpyCall<double>&) const;

}  // namespace nd::blas
