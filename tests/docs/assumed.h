#pragma once

// What the snippets in the docs take for granted. Those of docs/some-page.md are compiled in
// namespace docs::some_page. Nothing here is ever defined or linked.

#include <nd/interop/dlpack.h>
#include <nd/interop/eigen.h>
#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>
#include <nd/updaters/c_api.h>

#include <cmath>
#include <cstdio>
#include <iostream>
#include <memory>

#include "bench/workload.h"
#include "validation/table.h"

namespace docs {

using nd::NDArray;
namespace nn = nd::nn;

extern NDArray a, b, c, x, features, labels, images, mask;
extern nd::Random rng;
extern nn::Sequential model;

namespace benchmarks {
using namespace nd::bench;
}

namespace convolution {
extern NDArray weight, bias, dy;
}

namespace data_and_metrics {
extern nn::StandardScaler scaler, restored;
void step(const NDArray& features, const NDArray& labels);
NDArray predict(const NDArray& features);
}  // namespace data_and_metrics

namespace installing {
namespace torch {
struct Tensor {};
}  // namespace torch
namespace at {
torch::Tensor fromDLPack(DLManagedTensor* tensor);
DLManagedTensor* toDLPack(const torch::Tensor& tensor);
}  // namespace at
}  // namespace installing

namespace linear_algebra {
extern NDArray h, p, hp, r, s, gain;
extern std::vector<NDArray> readings;
}  // namespace linear_algebra

namespace networks {
extern NDArray test_images;
}

namespace plugins {
extern float weights[], slopes[];
}

namespace reductions {
extern NDArray gradient, bias_view;
}

namespace updaters {
extern nd::updaters::Updater updater;
extern NDArray w;
}  // namespace updaters

namespace validation {
using namespace nd;
using namespace nd::validation;
extern nd::validation::Table table;
}  // namespace validation

}  // namespace docs

// The kernel file in docs/architecture.md defines this.
namespace nd {
void decay(const NDArray& cache, const NDArray& gradient, double rate);
}
