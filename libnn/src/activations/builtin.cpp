// The table of built-in activations, and the rules of the element-wise ones.

#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>

#include <cmath>

#include "activations/rule.h"
#include "names.h"
#include "precision.h"

namespace nd::nn {
namespace detail {
namespace {

using Role = ActivationTraits::Role;
using Rule = std::shared_ptr<const ActivationRule>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double selu_scale = 1.0507009873554804934;
constexpr double selu_alpha = 1.6732632423543772848;

/// A compiled formula of `z` and, for some, of one more array.
class FormulaRule : public ActivationRule {
 public:
  FormulaRule(std::string name, Settings settings, ActivationTraits traits, Formula formula,
              Constants constants, NDArray extra = {})
      : ActivationRule(std::move(name), std::move(settings), traits),
        formula_(formula),
        constants_(constants),
        extra_(std::move(extra)) {}

  void forward(const NDArray& z, const NDArray& result) const override {
    run(&FormulaKernels::forward, z, nullptr, result);
  }
  void backward(const NDArray& z, const NDArray& gradient, const NDArray& result) const override {
    run(&FormulaKernels::backward, z, &gradient, result);
  }
  void backward_from_output(const NDArray& output, const NDArray& gradient,
                            const NDArray& result) const override {
    run(&FormulaKernels::backward_from_output, output, &gradient, result);
  }
  [[nodiscard]] FormulaKernels kernels(DType dtype) const override {
    return has_extra() ? FormulaKernels{} : kernels_of(formula_, dtype);
  }
  [[nodiscard]] const void* parameters() const override { return &constants_; }

 private:
  [[nodiscard]] bool has_extra() const {
    return formula_ == Formula::prelu || formula_ == Formula::dropout;
  }

  void run(kernel::MapFunction FormulaKernels::*direction, const NDArray& input,
           const NDArray* gradient, const NDArray& result) const {
    const DType dtype = working_dtype(input);
    kernel::MapOperand operands[4] = {kernel::writes(result, dtype), kernel::reads(input, dtype)};
    std::size_t count = 2;
    if (gradient) operands[count++] = kernel::reads(*gradient, dtype);
    if (has_extra()) operands[count++] = kernel::reads(extra_, dtype);
    const FormulaKernels compiled = kernels_of(formula_, dtype);
    kernel::map(name, {compiled.*direction, &constants_, compiled.cost},
                std::span(operands, count));
  }

  Formula formula_;
  Constants constants_;
  NDArray extra_;
};

/// A formula that in training gives way to another, which takes uniform draws.
class RandomRule final : public FormulaRule {
 public:
  struct Training {
    Formula formula;
    Constants constants;
    double low;
    double high;
  };

  RandomRule(std::string name, Settings settings, Formula formula, Constants constants,
             Training training)
      : FormulaRule(std::move(name), std::move(settings), {.is_random = true}, formula, constants),
        training_(training) {}

  [[nodiscard]] Rule draw(const NDArray& z, Random& rng) const override {
    const NDArray draws = kernel::allocate_like(z, z.shape(), working_dtype(z));
    rng.fill_uniform(draws, training_.low, training_.high);
    return std::make_shared<FormulaRule>(name, settings, ActivationTraits{}, training_.formula,
                                         training_.constants, draws);
  }

 private:
  Training training_;
};

/// An activation's name and merged settings, from which its entry makes the rule.
struct Request {
  std::string name;
  Settings settings;

  double operator[](std::string_view key) const { return finite_setting(name, settings, key); }
  [[nodiscard]] double within(std::string_view key, double low, double high) const {
    return setting_within(name, settings, key, low, high);
  }

  /// `keeps_sign` is false where the constants let inputs on both sides of 0 give one output.
  [[nodiscard]] Rule rule(Formula formula, Constants constants = {}, bool keeps_sign = true) const {
    const ActivationTraits traits{
        .role = formula == Formula::identity  ? Role::identity
                : formula == Formula::sigmoid ? Role::sigmoid
                                              : Role::other,
        .has_backward_from_output = keeps_sign && kernels_of(formula, f32).backward_from_output};
    return std::make_shared<FormulaRule>(name, settings, traits, formula, constants);
  }
};

template <Formula formula>
Rule plain(const Request& r) {
  return r.rule(formula);
}

Rule relu(const Request& r) {
  const Constants constants{r.within("max_value", r["threshold"], infinity), r["threshold"],
                            r["negative_slope"]};
  return r.rule(constants == Constants{infinity} ? Formula::relu : Formula::capped_relu, constants);
}

Rule leaky_relu(const Request& r) {
  return r.rule(Formula::leaky_relu, {r["alpha"]}, r["alpha"] > 0);
}

Rule rrelu(const Request& r) {
  const double upper = r["upper"];
  const double lower = r.within("lower", std::numeric_limits<double>::lowest(), upper);
  return std::make_shared<RandomRule>(r.name, r.settings, Formula::leaky_relu,
                                      Constants{(lower + upper) / 2},
                                      RandomRule::Training{Formula::prelu, {}, lower, upper});
}

Rule dropping(const Request& r, Constants constants) {
  return std::make_shared<RandomRule>(r.name, r.settings, Formula::identity, Constants{},
                                      RandomRule::Training{Formula::dropout, constants, 0, 1});
}

Rule dropout(const Request& r) {
  const double rate = r.within("rate", 0, 1);
  const bool rescales = whole_setting(r.name, r.settings, "rescale", 0, 1) == 1 && rate < 1;
  return dropping(r, {rate, rescales ? 1 / (1 - rate) : 1, 0, 0});
}

// Dropped units take SELU's floor, and an affine map then restores mean 0 and variance 1.
Rule alpha_dropout(const Request& r) {
  constexpr double floor = -selu_scale * selu_alpha;
  const double rate = r.within("rate", 0, 1);
  const double scale = rate < 1 ? 1 / std::sqrt((1 - rate) * (1 + rate * floor * floor)) : 0;
  const double shift = -scale * floor * rate;
  return dropping(r, {rate, scale, shift, scale * floor + shift});
}

template <Role role>
Rule over_rows(const Request& r) {
  return softmax_rule(r.name, r.settings, role);
}

struct Entry {
  const char* name;
  Settings defaults;
  Rule (*make)(const Request&);
};

const std::vector<Entry>& table() {
  using R = const Request&;
  using enum Formula;
  // clang-format off
  static const std::vector<Entry> entries{
      {"identity",        {}, plain<identity>},
      {"cube",            {}, plain<cube>},
      {"tanh",            {}, plain<tanh>},
      {"sigmoid",         {}, plain<sigmoid>},
      {"relu",            {{"max_value", infinity}, {"threshold", 0}, {"negative_slope", 0}}, detail::relu},
      {"relu6",           {}, [](R r) { return r.rule(clamped_line, {1, 0, 0, 6}); }},
      {"leakyrelu",       {{"alpha", 0.01}}, detail::leaky_relu},
      {"rrelu",           {{"lower", 1.0 / 8}, {"upper", 1.0 / 3}}, rrelu},
      {"prelu",           {{"alpha", 0.25}}, detail::leaky_relu},
      {"thresholdedrelu", {{"theta", 1}}, [](R r) { return r.rule(thresholded_relu, {r["theta"]}); }},
      {"elu",             {{"alpha", 1}}, [](R r) { return r.rule(elu, {r["alpha"], 1}, r["alpha"] > 0); }},
      {"selu",            {}, [](R r) { return r.rule(elu, {selu_scale * selu_alpha, selu_scale}); }},
      {"hardsigmoid",     {{"slope", 0.2}}, [](R r) { return r.rule(clamped_line, {r["slope"], 0.5, 0, 1}); }},
      {"hardtanh",        {}, [](R r) { return r.rule(clamped_line, {1, 0, -1, 1}); }},
      {"rationaltanh",    {}, plain<rational_tanh>},
      {"rectifiedtanh",   {}, plain<rectified_tanh>},
      {"softplus",        {}, plain<softplus>},
      {"softsign",        {}, plain<softsign>},
      {"swish",           {}, plain<swish>},
      {"mish",            {}, plain<mish>},
      {"gelu",            {}, plain<gelu>},
      {"gelu_tanh",       {}, plain<gelu_tanh>},
      {"gelu_sigmoid",    {}, plain<gelu_sigmoid>},
      {"softmax",         {{"axis", -1}}, over_rows<Role::softmax>},
      {"logsoftmax",      {{"axis", -1}}, over_rows<Role::log_softmax>},
      {"dropout",         {{"rate", 0.5}, {"rescale", 1}}, detail::dropout},
      {"alphadropout",    {{"rate", 0.5}}, alpha_dropout},
  };
  // clang-format on
  return entries;
}

constexpr Alias aliases[] = {{"linear", "identity"}, {"lrelu", "leakyrelu"}, {"silu", "swish"}};

}  // namespace
}  // namespace detail

std::vector<std::string> activation_names() { return detail::names_in(detail::table()); }

Activation activation(std::string_view name, const Settings& settings) {
  static const std::vector<std::string> names = activation_names();
  const detail::Entry& entry =
      detail::table()[detail::look_up("activation", name, names, detail::aliases)];
  return Activation(entry.make({entry.name, merge_settings(entry.name, entry.defaults, settings)}));
}

NDArray prelu_alpha_gradient(const NDArray& z, const NDArray& alpha, const NDArray& gradient) {
  detail::check_gradient_shape("prelu", z, gradient);
  static_cast<void>(kernel::broadcast_strides("prelu", alpha, z.shape()));  // checks the shape
  std::vector<int> shared;
  for (int axis = 0; axis < z.rank(); ++axis) {
    const int own = axis - (z.rank() - alpha.rank());
    if (own < 0 || alpha.dim(own) == 1) shared.push_back(axis);
  }
  const NDArray terms = where(z >= 0, 0.0, z.as(detail::working_dtype(z)) * gradient);
  return sum(terms, shared).reshape(alpha.shape()).as(detail::result_dtype(alpha));
}

namespace activations {

Activation identity() { return activation("identity"); }
Activation cube() { return activation("cube"); }
Activation tanh() { return activation("tanh"); }
Activation sigmoid() { return activation("sigmoid"); }
Activation relu6() { return activation("relu6"); }
Activation leaky_relu(double alpha) { return activation("leakyrelu", {{"alpha", alpha}}); }
Activation thresholded_relu(double theta) {
  return activation("thresholdedrelu", {{"theta", theta}});
}
Activation elu(double alpha) { return activation("elu", {{"alpha", alpha}}); }
Activation selu() { return activation("selu"); }
Activation hard_sigmoid(double slope) { return activation("hardsigmoid", {{"slope", slope}}); }
Activation hard_tanh() { return activation("hardtanh"); }
Activation rational_tanh() { return activation("rationaltanh"); }
Activation rectified_tanh() { return activation("rectifiedtanh"); }
Activation softplus() { return activation("softplus"); }
Activation softsign() { return activation("softsign"); }
Activation swish() { return activation("swish"); }
Activation mish() { return activation("mish"); }
Activation gelu() { return activation("gelu"); }
Activation gelu_tanh() { return activation("gelu_tanh"); }
Activation gelu_sigmoid() { return activation("gelu_sigmoid"); }
Activation softmax(Int axis) { return activation("softmax", {{"axis", axis.value}}); }
Activation log_softmax(Int axis) { return activation("logsoftmax", {{"axis", axis.value}}); }
Activation alpha_dropout(double rate) { return activation("alphadropout", {{"rate", rate}}); }

Activation relu(ReluOptions options) {
  return activation("relu", {{"max_value", options.max_value},
                             {"threshold", options.threshold},
                             {"negative_slope", options.negative_slope}});
}

Activation rrelu(double lower, double upper) {
  return activation("rrelu", {{"lower", lower}, {"upper", upper}});
}

Activation dropout(double rate, bool rescale) {
  return activation("dropout", {{"rate", rate}, {"rescale", rescale}});
}

Activation prelu(const NDArray& alpha) {
  return Activation(
      std::make_shared<detail::FormulaRule>("prelu", Settings{}, detail::ActivationTraits{},
                                            detail::Formula::prelu, detail::Constants{}, alpha));
}

}  // namespace activations
}  // namespace nd::nn
