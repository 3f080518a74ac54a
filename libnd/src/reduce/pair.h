#pragma once

#include "reduce/driver.h"

namespace nd::reduce {

/// Two arrays at their common shape.
class Pair {
 public:
  Pair(std::string_view op, const NDArray& a, const NDArray& b) : op_(op), a_(a), b_(b) {
    if (a.shape() == b.shape()) return;
    const Shape shape = broadcast_shapes(a.shape(), b.shape(), op);
    a_ = a.broadcast_to(shape);
    b_ = b.broadcast_to(shape);
  }

  [[nodiscard]] DType dtype() const { return promote(a_.dtype(), b_.dtype()); }
  [[nodiscard]] Call over(const Axes& axes, bool keepdims = false) const {
    return {op_, a_, axes, keepdims, {}, &b_};
  }

 private:
  std::string_view op_;
  NDArray a_;
  NDArray b_;
};

}  // namespace nd::reduce
