// libtorch differs from PyTorch only in the cost of a call, so it takes only the tiny rows.

#if __has_include(<ATen/core/Tensor.h>)

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>
#include <torch/version.h>

#include "bench/peers/cxx/peer.h"

const std::string peer::version = TORCH_VERSION;

namespace peer {
namespace {

at::Tensor load(const Task& task, int k) {
  at::Tensor tensor = at::empty(dense_shape(task, k));
  if (tensor.numel() > 1024) throw Declined{};
  read(task, k, tensor.data_ptr(), tensor.nbytes());
  return tensor;
}

protocol::Sample sample(const at::Tensor& result) {
  return protocol::sample(result.numel(),
                          [&](std::int64_t i) { return result.data_ptr<float>()[i]; });
}

/// Adds a formula of one tensor for each `K`.
template <int... K>
void add_map(const std::string& op, auto formula) {
  add(op, [=](const Task& task) {
    const c10::InferenceMode without_autograd;
    const std::vector<at::Tensor> inputs{load(task, K)...};
    time(
        task, [&]() -> decltype(auto) { return formula(inputs[K]...); }, sample);
  });
}

const Family family([] {
  add_map<0, 1>("add", [](auto& a, auto& b) { return a.add(b); });
  add_map<0, 1>("add_in_place", [](auto& a, auto& b) -> auto& { return a.add_(b); });
  add_map<0, 1, 2>("multiply_add", [](auto& a, auto& b, auto& c) { return a.mul(b).add(c); });
  add_map<0>("scale", [](auto& a) { return a.mul(2.5); });
  add_map<0>("exp", [](auto& a) { return a.exp(); });
  add_map<0>("sum", [](auto& a) { return a.sum(); });
});

}  // namespace
}  // namespace peer

#endif
