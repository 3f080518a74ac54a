#pragma once

#include <nd/blas.h>
#include <nd/core/array_map.h>
#include <nd/linalg.h>
#include <nd/nn/conv.h>
#include <nd/nn/functions.h>
#include <nd/nn/layers.h>
#include <nd/nn/losses.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/fuse.h>
#include <nd/ops/index.h>
#include <nd/ops/math.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/sort.h>
#include <nd/random.h>
#include <nd/updaters.h>

namespace nd::test {

/// The results of one call into each part of the three libraries. They depend only on `seed` and
/// on the f32 matrix `x`, which is only read. One formula and one loss serve every caller.
inline ArrayMap mixed_work(const NDArray& x, std::uint64_t seed) {
  static const auto gap = fuse([](Expr a, Expr b) { return (a - b) * (a - b); });
  static const nn::Loss loss = nn::loss("sparse_mcxent");
  const nn::Activation softmax = nn::activation("softmax");
  constexpr int classes = 10;
  const std::int64_t rows = x.dim(0), columns = x.dim(1);

  Random rng(seed);
  const NDArray labels = rng.integers({rows}, 0, classes), mask = rng.bernoulli({rows}, 0.8);
  const NDArray logits = matmul(x, rng.normal({columns, classes}));
  const NDArray gram = matmul(logits.t(), logits).astype(f64) + eye(classes, f64);

  ArrayMap results;
  results["element-wise"] = tanh(x.t() * 2 + rng.uniform({rows}));
  results["fuse"] = gap(x, x.mean(0));
  results["reduce"] = x.var(1, {.ddof = 0});
  results["sort"] = argsort(x, 0);
  results["take"] = take(x, rng.permutation(rows), 0);
  results["solve"] = linalg::solve(gram, ones({classes}, f64));
  results["svd"] = linalg::svdvals(gram);
  results["loss"] = loss.gradient(labels, logits, softmax, mask);
  results["conv"] = nn::conv2d(x.reshape({1, 1, rows, columns}), rng.normal({2, 1, 3, 3}), {},
                               {.padding = "same"});

  nn::Dense model(columns, classes, rng);
  auto updater = updaters::make("adam", {{"clip_global_norm", 1}});
  for (int step = 0; step < 2; ++step) {
    model.backward(nn::score(loss, labels, model(x), softmax, mask));
    updater.step(model.parameters());
  }
  results["training"] = model.predict(x);
  return results;
}

}  // namespace nd::test
