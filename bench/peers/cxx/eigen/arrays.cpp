#if __has_include(<Eigen/Core>)

#include "bench/peers/cxx/eigen/support.h"

// Eigen 5 moved its first number from "world" to "major".
const std::string peer::version =
    (EIGEN_MAJOR_VERSION < 5 ? std::to_string(EIGEN_WORLD_VERSION) + "." : "") +
    std::to_string(EIGEN_MAJOR_VERSION) + "." + std::to_string(EIGEN_MINOR_VERSION);

namespace peer {
namespace {

using Eigen::ArrayXf;

/// Adds a formula of one vector for each `K`.
template <int... K>
void add_map(const std::string& op, auto formula) {
  add(op, [=](const Task& task) {
    const std::vector<ArrayXf> inputs{load(task, K)...};
    time(task, [&] { return formula(inputs[K]...).eval(); });
  });
}

void add_reduction(const std::string& op, auto formula) {
  add(op, [=](const Task& task) {
    if (task.inputs[0].shape.size() == 1) {
      const ArrayXf a = load(task, 0);
      return time(task, [&] { return formula(a.colwise()).eval(); });
    }
    const auto a = load<Grid>(task, 0);
    if (task.numbers.at("axis") == 0)
      return time(task, [&] { return formula(a.colwise()).eval(); });
    time(task, [&] { return formula(a.rowwise()).eval(); });
  });
}

const Family family([] {
  add_map<0, 1>("add", [](auto& a, auto& b) { return a + b; });
  add_map<0, 1>("divide", [](auto& a, auto& b) { return a / b; });
  add_map<0, 1>("maximum", [](auto& a, auto& b) { return a.max(b); });
  add_map<0, 1>("greater", [](auto& a, auto& b) { return a > b; });
  add_map<0, 1>("pow", [](auto& a, auto& b) { return a.pow(b); });
  add_map<0, 1, 2>("multiply_add", [](auto& a, auto& b, auto& c) { return a * b + c; });
  add_map<0, 1, 2>("bell", [](auto& a, auto& b, auto& c) { return (-(a - b).square() / c).exp(); });
  add_map<0, 1, 2>("blend", [](auto& a, auto& b, auto& c) {
    return (0.9F * a + 0.1F * b) / ((0.99F * c + 0.01F * b.square()).sqrt() + 1e-8F);
  });
  add_map<0>("scale", [](auto& a) { return a * 2.5F; });
  add_map<0>("copy", [](auto& a) { return a.head(a.size()); });
  add_map<0>("exp", [](auto& a) { return a.exp(); });
  add_map<0>("tanh", [](auto& a) { return a.tanh(); });
  add_map<0>("log", [](auto& a) { return a.log(); });
  add_map<0>("sin", [](auto& a) { return a.sin(); });
  add_map<0>("sqrt", [](auto& a) { return a.sqrt(); });
  add("add_in_place", [](const Task& task) {
    ArrayXf a = load(task, 0);
    const ArrayXf b = load(task, 1);
    time(task, [&]() -> const ArrayXf& { return a += b; });
  });
  add("add_row", [](const Task& task) {
    const auto a = load<Grid>(task, 0);
    const ArrayXf b = load(task, 1);
    time(task, [&] { return Grid(a.rowwise() + b.transpose()); });
  });
  add("add_column", [](const Task& task) {
    const auto a = load<Grid>(task, 0);
    const ArrayXf b = load<Grid>(task, 1);
    time(task, [&] { return Grid(a.colwise() + b); });
  });
  add("add_transposed", [](const Task& task) {
    const auto a = load<Grid>(task, 0);
    const auto b = load<Grid>(task, 1);
    time(task, [&] { return Grid(a + b.transpose()); });
  });
  add("copy_transposed", [](const Task& task) {
    const auto a = load<Grid>(task, 0);
    time(task, [&] { return Grid(a.transpose()); });
  });
  add_reduction("sum", [](const auto& lanes) { return lanes.sum(); });
  add_reduction("mean", [](const auto& lanes) { return lanes.mean(); });
  add_reduction("max", [](const auto& lanes) { return lanes.maxCoeff(); });
  add_reduction("norm2", [](const auto& lanes) { return lanes.norm(); });
});

}  // namespace
}  // namespace peer

#endif
