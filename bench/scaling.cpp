// How time and memory grow with ten times the data, from arrays that are already out of cache.

#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>

namespace {

using nd::NDArray;

constexpr std::int64_t columns = 2003;
constexpr std::int64_t fewest_rows = 8009;

struct Op {
  const char* name;
  std::function<NDArray(const NDArray& a, const NDArray& b)> call;
};

struct Cost {
  double milliseconds;  // the median of five calls, after a first
  double mebibytes;     // that the calls took from the system, beside the inputs
};

Cost measure(const Op& op, const NDArray& a, const NDArray& b) {
  nd::release_pool();
  const auto held = [] { return nd::pool_stats().bytes_in_use + nd::pool_stats().bytes_cached; };
  const std::int64_t before = held();
  op.call(a, b);
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    op.call(a, b);
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return {times[times.size() / 2], static_cast<double>(held() - before) / (1 << 20)};
}

std::vector<Op> ops() {
  const auto softmax = nd::nn::activation("softmax");
  const auto loss = nd::nn::loss("mse");
  return {
      {"`a + b`", [](auto& a, auto& b) { return a + b; }},
      {"`exp`", [](auto& a, auto&) { return nd::exp(a); }},
      {"Transposed copy", [](auto& a, auto&) { return a.t().dup(nd::Order::c); }},
      {"`sum`, axis 0", [](auto& a, auto&) { return nd::sum(a, 0); }},
      {"`var`, axis 1", [](auto& a, auto&) { return nd::var(a, 1); }},
      {"`cumsum`, axis 0", [](auto& a, auto&) { return nd::cumsum(a, 0); }},
      {"`sort`, flat", [](auto& a, auto&) { return nd::sort(a.ravel()); }},
      {"Normal draws", [](auto& a, auto&) { return nd::Random(1).normal(a.shape()); }},
      {"`matmul` by 64 columns",
       [](auto& a, auto& b) { return nd::matmul(a, b(nd::range(0, 64)).t()); }},
      {"Softmax", [=](auto& a, auto&) { return softmax.forward(a); }},
      {"MSE and its gradient",
       [=](auto& a, auto& b) {
         return loss.score_and_gradient(b, a, nd::nn::activation("identity")).gradient;
       }},
      {"A first Adam step",
       [](NDArray a, auto& b) {
         nd::updaters::make("adam").step(a, b);
         return a;
       }},
  };
}

}  // namespace

int main() try {
  nd::Random rng(1);
  const NDArray a = rng.uniform({10 * fewest_rows, columns});
  const NDArray b = rng.uniform(a.shape());
  fmt::print("| Work | 16M: ms | 160M: ms | Ratio | 16M: MiB | 160M: MiB |\n");
  fmt::print("| --- | ---: | ---: | ---: | ---: | ---: |\n");
  for (const Op& op : ops()) {
    const nd::Range tenth = nd::range(0, fewest_rows);
    const Cost small = measure(op, a(tenth), b(tenth));
    const Cost large = measure(op, a, b);
    fmt::print("| {} | {:.1f} | {:.0f} | {:.1f}× | {:.0f} | {:.0f} |\n", op.name,
               small.milliseconds, large.milliseconds, large.milliseconds / small.milliseconds,
               small.mebibytes, large.mebibytes);
  }
} catch (const nd::Error& error) {
  fmt::print(stderr, "nd-scaling: {}\n", error.what());
  return 1;
}
