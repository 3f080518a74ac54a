#if __has_include(<xtensor/containers/xarray.hpp>)

#include <xtensor/containers/xarray.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/misc/xmanipulation.hpp>

#include "bench/peers/cxx/peer.h"

const std::string peer::version =
    std::to_string(XTENSOR_VERSION_MAJOR) + "." + std::to_string(XTENSOR_VERSION_MINOR);

namespace peer {
namespace {

/// Like NDArray, it has its rank at run time.
using Array = xt::xarray<float>;

Array load(const Task& task, int k) {
  Array array = Array::from_shape(dense_shape(task, k));
  read(task, k, array.data(), array.size() * sizeof(float));
  return array;
}

protocol::Sample sample(const Array& result) {
  return protocol::sample(result.size(), [&](std::int64_t i) { return result.data()[i]; });
}

/// Adds a formula of one array for each `K`.
template <int... K>
void add_map(const std::string& op, auto formula) {
  add(op, [=](const Task& task) {
    const std::vector<Array> inputs{load(task, K)...};
    time(
        task, [&] { return Array(formula(inputs[K]...)); }, sample);
  });
}

const Family family([] {
  const auto plus = [](auto& a, auto& b) { return a + b; };
  for (const char* op : {"add", "add_row", "add_column"}) add_map<0, 1>(op, plus);
  add_map<0, 1>("add_transposed", [](auto& a, auto& b) { return a + xt::transpose(b); });
  add_map<0, 1>("divide", [](auto& a, auto& b) { return a / b; });
  add_map<0, 1>("pow", [](auto& a, auto& b) { return xt::pow(a, b); });
  add_map<0, 1, 2>("multiply_add", [](auto& a, auto& b, auto& c) { return a * b + c; });
  add_map<0>("scale", [](auto& a) { return a * 2.5F; });
  add_map<0>("copy_transposed", [](auto& a) { return xt::transpose(a); });
  add_map<0>("exp", [](auto& a) { return xt::exp(a); });
  add_map<0>("tanh", [](auto& a) { return xt::tanh(a); });
  add_map<0>("log", [](auto& a) { return xt::log(a); });
  add_map<0>("sin", [](auto& a) { return xt::sin(a); });
  add_map<0>("sqrt", [](auto& a) { return xt::sqrt(a); });
  add("add_in_place", [](const Task& task) {
    Array a = load(task, 0);
    const Array b = load(task, 1);
    time(
        task, [&]() -> const Array& { return xt::noalias(a) += b; }, sample);
  });
  add("sum", [](const Task& task) {
    const Array a = load(task, 0);
    const auto axis = static_cast<std::size_t>(task.numbers.at("axis"));
    const auto total = [&] {
      return Array(xt::sum(a, {axis}, xt::evaluation_strategy::immediate));
    };
    time(task, total, sample);
  });
});

}  // namespace
}  // namespace peer

#endif
