// A CBLAS of no known vendor, with just enough in it for the tests. Like a single-threaded BLAS
// build it sums in one static buffer. INTEGER is its integer type; WITHOUT_GEMV leaves a hole.

#include <stdint.h>

#ifndef INTEGER
#define INTEGER int32_t
#endif

enum { transposed = 112, most_columns = 1024 };

double cblas_ddot(INTEGER n, const double* x, INTEGER x_step, const double* y, INTEGER y_step) {
  double sum = 0;
  for (int64_t i = 0; i < n; ++i) sum += x[i * x_step] * y[i * y_step];
  return sum;
}

void cblas_dgemm(int layout, int a_form, int b_form, INTEGER m, INTEGER n, INTEGER k, double alpha,
                 const double* a, INTEGER lda, const double* b, INTEGER ldb, double beta, double* c,
                 INTEGER ldc) {
  static volatile double row[most_columns];
  (void)layout;
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      row[j] =
          cblas_ddot(k, a + (a_form == transposed ? i : i * lda), a_form == transposed ? lda : 1,
                     b + (b_form == transposed ? j * ldb : j), b_form == transposed ? 1 : ldb);
    }
    for (int64_t j = 0; j < n; ++j)
      c[i * ldc + j] = alpha * row[j] + (beta == 0 ? 0 : beta * c[i * ldc + j]);
  }
}

// nd asks for these, and the tests never call them.
const int cblas_sgemm = 0, cblas_sgemv = 0, cblas_sdot = 0, cblas_saxpy = 0, cblas_daxpy = 0;
#ifndef WITHOUT_GEMV
const int cblas_dgemv = 0;
#endif
