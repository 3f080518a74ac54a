#if __has_include(<Eigen/Core>)

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "bench/peers/cxx/eigen/support.h"

namespace peer {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Column-major, Eigen's default.
MatrixXd load_matrix(const Task& task, int k) {
  return load<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>(task, k);
}

/// `prepare(a, b, out)` returns the call to time, which writes the vector `out`.
void add_vector_op(const std::string& op, auto prepare) {
  add(op, [=](const Task& task) {
    const MatrixXd a = load_matrix(task, 0);
    const auto b = load<VectorXd>(task, 1);
    VectorXd out(b.size());
    auto call = prepare(a, b, out);
    time(task, [&]() -> const VectorXd& { return call(), out; });
  });
}

const Family family([] {
  add("gemm", [](const Task& task) {
    const MatrixXd a = load_matrix(task, 0);
    const MatrixXd b = load_matrix(task, 1);
    MatrixXd out(a.rows(), b.cols());
    time(task, [&]() -> const MatrixXd& { return out.noalias() = a * b; });
  });
  add_vector_op("gemv", [](auto& a, auto& b, auto& out) { return [&] { out.noalias() = a * b; }; });
  add_vector_op("solve_into", [](auto& a, auto& b, auto& out) {
    return [&, lu = a.partialPivLu()]() mutable { out = lu.compute(a).solve(b); };
  });
  add_vector_op("lu_solve", [](auto& a, auto& b, auto& out) {
    return [&, lu = a.partialPivLu()] { out = lu.solve(b); };
  });
  add_vector_op("cholesky_step", [](auto& a, auto& b, auto& out) {
    return [&, llt = a.llt()]() mutable { out = llt.compute(a).solve(b); };
  });
});

}  // namespace
}  // namespace peer

#endif
