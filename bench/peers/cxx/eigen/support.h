#pragma once

#include <Eigen/Core>

#include "bench/peers/cxx/peer.h"

namespace peer {

using Grid = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Input `k` as a `Dense`: a row-major matrix or array, or a vector. Declines any other rank.
template <class Dense = Eigen::ArrayXf>
Dense load(const Task& task, int k) {
  static_assert(Dense::IsRowMajor || Dense::IsVectorAtCompileTime);
  const auto& shape = dense_shape(task, k, sizeof(typename Dense::Scalar) == 4 ? "f32" : "f64");
  if (shape.size() != (Dense::IsVectorAtCompileTime ? 1 : 2)) throw Declined{};
  Dense dense;
  dense.resize(shape[0], shape.size() == 2 ? shape[1] : 1);
  read(task, k, dense.data(), dense.size() * sizeof(typename Dense::Scalar));
  return dense;
}

/// Times `op`, which returns an evaluated matrix or array, or a reference to one.
template <class Op>
void time(const Task& task, const Op& op) {
  time(task, op, [](const auto& result) {
    return protocol::sample(result.size(), [&](std::int64_t i) {
      return static_cast<double>(result(i / result.cols(), i % result.cols()));
    });
  });
}

}  // namespace peer
