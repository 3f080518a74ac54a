#if __has_include(<Eigen/Core>)

#include "bench/peers/cxx/eigen/support.h"

namespace peer {
namespace {

using Eigen::ArrayXf;

struct Arrays {
  ArrayXf w, g, m, v;
  float rate;
  float step = 0;
};

void add_updater(const std::string& op, auto formula) {
  add(op, [=](const Task& task) {
    if (task.inputs.size() != 2) throw Declined{};
    const ArrayXf w = load(task, 0);
    Arrays a{w, load(task, 1), 0 * w, 0 * w, static_cast<float>(task.numbers.at("learning_rate"))};
    time(task, [&]() -> const ArrayXf& {
      ++a.step;
      formula(a);
      return a.w;
    });
  });
}

const Family family([] {
  add_updater("sgd", [](Arrays& a) { a.w -= a.rate * a.g; });
  add_updater("rmsprop", [](Arrays& a) {
    a.v = 0.95F * a.v + 0.05F * a.g.square();
    a.w -= a.rate * a.g / (a.v.sqrt() + 1e-8F);
  });
  add_updater("adam", [](Arrays& a) {
    const float rate = a.rate / (1 - std::pow(0.9F, a.step));
    const float root_scale = 1 / std::sqrt(1 - std::pow(0.999F, a.step));
    a.m = 0.9F * a.m + 0.1F * a.g;
    a.v = 0.999F * a.v + 0.001F * a.g.square();
    a.w -= rate * a.m / (a.v.sqrt() * root_scale + 1e-8F);
  });
});

}  // namespace
}  // namespace peer

#endif
