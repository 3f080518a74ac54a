// nd::fuse, beside the eager chain of the same formula.

#include <nd/ops/arithmetic.h>
#include <nd/ops/fuse.h>
#include <nd/ops/math.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

void add_formula(const std::string& name, std::int64_t count,
                 NDArray (*formula)(const NDArray&, const NDArray&, const NDArray&), Group group) {
  add(group, name + " " + short_count(count), [=](Work& work) {
    const NDArray a = work.input({work.vary(count)});
    const NDArray b = work.input(a.shape());
    const NDArray c = work.input(a.shape(), {1, 2});
    work.time([&] { return formula(a, b, c); });
  });
}

const auto blend = [](const auto& a, const auto& b, const auto& c) {
  return (0.9 * a + 0.1 * b) / (sqrt(0.99 * c + 0.01 * (b * b)) + 1e-8);
};

NDArray fused_blend(const NDArray& a, const NDArray& b, const NDArray& c) {
  static const auto fused = fuse([](Expr x, Expr y, Expr z) { return blend(x, y, z); });
  return fused(a, b, c);
}

NDArray fused_bell(const NDArray& a, const NDArray& b, const NDArray& c) {
  static const auto fused =
      fuse([](Expr x, Expr y, Expr z) { return exp(-(x - y) * (x - y) / z); });
  return fused(a, b, c);
}

const Family family("fuse", [] {
  for (const std::int64_t count : {1 << 16, 1 << 20, 1 << 24}) {
    add_formula("blend fused", count, fused_blend, Group::fuse);
    add_formula(
        "blend eager", count, [](auto& a, auto& b, auto& c) { return blend(a, b, c); },
        Group::other);
  }
  add_formula("bell fused", 1 << 20, fused_bell, Group::fuse);
});

}  // namespace
}  // namespace nd::bench
