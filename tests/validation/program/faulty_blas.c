/* A plain CBLAS whose gemm has the fault that the variable FAULT names. */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { transposed = 112 };

static int has_fault(const char* name) {
  const char* fault = getenv("FAULT");
  return fault != NULL && strcmp(fault, name) == 0;
}

static void perhaps_never_return(void) {
  if (has_fault("exits")) exit(0);
  if (has_fault("vanishes")) _exit(0);
  if (has_fault("crashes")) raise(SIGKILL);
  while (has_fault("hangs")) pause();
}

/* C has no templates. Matrices are row-major, which is all that nd asks for. */
#define DEFINE_BLAS(prefix, T)                                                                     \
  T cblas_##prefix##dot(int n, const T* x, int x_step, const T* y, int y_step) {                   \
    long double sum = 0;                                                                           \
    for (long i = 0; i < n; ++i) sum += (long double)x[i * x_step] * y[i * y_step];                \
    return (T)sum;                                                                                 \
  }                                                                                                \
  void cblas_##prefix##axpy(int n, T alpha, const T* x, int x_step, T* y, int y_step) {            \
    for (long i = 0; i < n; ++i) y[i * y_step] += alpha * x[i * x_step];                           \
  }                                                                                                \
  void cblas_##prefix##gemv(int layout, int flip, int m, int n, T alpha, const T* a, int lda,      \
                            const T* x, int x_step, T beta, T* y, int y_step) {                    \
    const int flips = flip == transposed;                                                          \
    (void)layout;                                                                                  \
    for (long i = 0; i < (flips ? n : m); ++i) {                                                   \
      const T sum = cblas_##prefix##dot(flips ? m : n, a + (flips ? i : i * lda), flips ? lda : 1, \
                                        x, x_step);                                                \
      y[i * y_step] = alpha * sum + (beta == 0 ? 0 : beta * y[i * y_step]);                        \
    }                                                                                              \
  }                                                                                                \
  void cblas_##prefix##gemm(int layout, int flip_a, int flip_b, int m, int n, int k, T alpha,      \
                            const T* a, int lda, const T* b, int ldb, T beta, T* c, int ldc) {     \
    const int a_flips = flip_a == transposed, b_flips = flip_b == transposed;                      \
    perhaps_never_return();                                                                        \
    if (has_fault("drops_a_term") && k % 2 == 1) --k;                                              \
    for (long i = 0; i < m; ++i) {                                                                 \
      cblas_##prefix##gemv(layout, b_flips ? 0 : transposed, b_flips ? n : k, b_flips ? k : n,     \
                           alpha, b, ldb, a + (a_flips ? i : i * lda), a_flips ? lda : 1, beta,    \
                           c + i * ldc, 1);                                                        \
    }                                                                                              \
    if (has_fault("overruns") && ldc > n) c[n] = 0;                                                \
    if (has_fault("changes_an_input")) *(T*)a += 1;                                                \
  }

DEFINE_BLAS(s, float)
DEFINE_BLAS(d, double)
