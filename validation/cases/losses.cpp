// Losses, with any activation, class axis, mask, weights and reduction.

#include "validation/reference/losses.h"

#include <nd/nn/losses.h>

#include <algorithm>
#include <cmath>

#include "validation/reference/lines.h"
#include "validation/table.h"

namespace nd::validation {
namespace {

constexpr Real unchecked = std::numeric_limits<Real>::infinity();

enum class Labels : std::uint8_t { any, fractions, signs, flags, indices, points };

struct LossRow {
  std::string name;
  Labels labels;
  bool averages = false;
  bool couples = false;
};

// clang-format off
const LossRow rows[] = {
    {"l2", Labels::any},                {"mse", Labels::any, true},
    {"l1", Labels::any},                {"mae", Labels::any, true},
    {"mape", Labels::fractions, true},  {"msle", Labels::fractions, true},
    {"huber", Labels::any, true},       {"wasserstein", Labels::any, true},
    {"mcxent", Labels::fractions},      {"sparse_mcxent", Labels::indices},
    {"binary_xent", Labels::fractions}, {"kld", Labels::fractions},
    {"poisson", Labels::fractions},     {"hinge", Labels::signs},
    {"squaredhinge", Labels::signs},
    {"cosineproximity", Labels::any, false, true},
    {"multilabel", Labels::flags, false, true},
    {"mixturedensity", Labels::points, false, true},
};
// clang-format on

Tensor draw_labels(Trial& trial, Labels kind, const Shape& shape, std::int64_t classes) {
  if (kind == Labels::any || kind == Labels::points) return trial.draw(shape);
  if (kind == Labels::fractions) return trial.draw(shape, {0.1, 1});
  const Tensor whole =
      trial.draw(shape, {0, kind == Labels::indices ? classes - 1.0 : 1, false, true});
  return transform(whole, [&](Real y) { return kind == Labels::signs ? 2 * y - 1 : y; });
}

/// Weights of 0, 1/2, 1 and 3/2, which may broadcast.
Tensor draw_mask(Trial& trial, Shape shape) {
  for (std::int64_t& extent : shape) extent = trial.integer(0, 5) == 0 ? 1 : extent;
  return transform(trial.draw(shape, {0, 3, false, true}), [](Real halves) { return halves / 2; });
}

Values values_on(const Line& line, const Tensor& tensor) {
  Values values;
  for (const std::int64_t i : line) values.push_back(tensor[i]);
  return values;
}

/// One random use of a loss, and what it should give.
class Problem {
 public:
  Problem(Trial& trial, const LossRow& row) : trial_(trial), row_(row) {
    choose_shapes();
    choose_loss();
    // The losses that take logarithms need predictions between 0 and 1.
    const bool needs_fractions = row.labels == Labels::fractions || row.labels == Labels::indices;
    z_ = trial.draw(shape_, activation_ == "identity" && needs_fractions ? Domain{0.05, 0.95}
                            : row.labels == Labels::points               ? Domain{-0.5, 0.5}
                                                                         : Domain{});
    y_ = draw_labels(trial, row.labels, label_shape_, outputs());
    choose_mask();
  }

  void check() {
    const NDArray z = trial_.input_of(z_);
    const bool are_integers = row_.labels == Labels::indices && trial_.coin();
    const NDArray labels = trial_.input_of(y_, are_integers ? i64 : trial_.dtype());
    const NDArray mask = has_mask_ ? trial_.input_of(mask_) : NDArray();
    const nn::Activation f = nn::activation(activation_);
    work_out();

    const Tolerance of_score{.ulp = 16, .scale = size_};
    trial_.expect(loss_.divisor(z, f, mask), divisor_, {.ulp = 1}, "divisor");
    trial_.expect(loss_.score(labels, z, f, mask), score_, of_score, "score");
    trial_.expect(loss_.score_array(labels, z, f, mask), scores_,
                  {.ulp = 16, .scales = &score_sizes_}, "scores");
    const NDArray out = trial_.output_over(z, shape_);
    const double score =
        trial_.call([&] { return loss_.score_and_gradient(labels, z, f, mask, out).score; });
    trial_.expect(score, score_, of_score, "score with the gradient");
    trial_.expect(out, gradient_, {.ulp = 32, .scales = &gradient_sizes_}, "gradient");
    check_differences(read(out));
  }

 private:
  [[nodiscard]] std::int64_t outputs() const { return shape_[axis_]; }

  void choose_shapes() {
    shape_ = {trial_.extent(trial_.integer(0, 3) == 0 ? 70 : 8, 500)};
    if (trial_.coin()) shape_.insert(trial_.axis(2), trial_.integer(1, 3));
    axis_ = trial_.coin() ? shape_.rank() : trial_.axis(shape_.rank() + 1);
    std::int64_t width =
        trial_.integer(1, trial_.integer(0, 7) == 0 && !trial_.is_large() ? 140 : 30);
    std::int64_t label_width = row_.labels == Labels::indices ? 1 : width;
    if (row_.labels == Labels::points) {
      label_width = trial_.integer(1, 4);
      width = (label_width + 2) * trial_.integer(1, 5);
    }
    label_shape_ = shape_;
    label_shape_.insert(axis_, label_width);
    shape_.insert(axis_, width);
    trial_.note("axis", axis_);
  }

  void choose_loss() {
    const char* const activations[] = {"identity", "sigmoid", "softmax"};
    activation_ = activations[trial_.integer(0, 2)];
    reduction_ = static_cast<nn::Reduction>(trial_.integer(0, 2));
    Settings settings{{"axis", axis_}};
    if (row_.name.ends_with("xent") && trial_.coin()) {
      smoothing_ = 0.125;
      settings.emplace_back("label_smoothing", 0.125);
    }
    loss_ = nn::loss(row_.name, settings).with_reduction(reduction_);
    weights_ = Tensor({outputs()}, 1);
    if (!row_.couples && trial_.coin()) {
      weights_ = trial_.draw({outputs()}, {0.5, 2});
      NDArray weights(weights_.shape, f64);
      write(weights, weights_);
      loss_ = loss_.with_weights(weights);
    }
    trial_.note("activation", activation_);
    trial_.note("reduction", static_cast<int>(reduction_));
  }

  /// What the mask hides becomes NaN.
  void choose_mask() {
    has_mask_ = trial_.integer(0, 2) > 0;
    Shape extents = shape_;
    if (row_.couples || activation_ == "softmax" || trial_.coin()) extents[axis_] = 1;
    const Tensor mask = has_mask_ ? draw_mask(trial_, extents) : Tensor({}, 1);
    full_mask_ = tabulate(shape_, [&](const Position& p) { return mask.at(p); });
    for (std::int64_t i = 0; i < z_.size(); ++i) {
      if (full_mask_[i] != 0) continue;
      z_[i] = NAN;
      if (y_.shape == z_.shape && row_.labels != Labels::indices) y_[i] = NAN;
    }
    mask_ = mask;
    if (has_mask_ && mask.shape[axis_] == 1 && trial_.coin()) mask_.shape.erase(axis_);
  }

  /// Example `n`'s loss at `z`, masked.
  [[nodiscard]] ExampleLoss example(std::size_t n, const Values& z) const {
    Values weights = values_on(lines_[n], full_mask_);
    const Real weight = *std::max_element(weights.begin(), weights.end());
    if (weight == 0) return {.slopes = Values(z.size())};
    Values y = values_on(label_lines_[n], y_);
    if (row_.labels == Labels::indices) {
      const auto index = static_cast<std::size_t>(y[0]);
      y.assign(z.size(), 0);
      y[index] = 1;
    }
    const Real outcomes = row_.name == "binary_xent" ? 2 : z.size();
    for (Real& label : y) label = label * (1 - smoothing_) + smoothing_ / outcomes;
    for (std::size_t k = 0; k < z.size(); ++k) weights[k] *= weights_.values[k] / weight;
    ExampleLoss loss = activated_loss(loss_reference(row_.name), activation_, y, z, weights);
    loss.score *= weight;
    loss.size *= weight;
    for (Real& slope : loss.slopes) slope *= weight;
    return loss;
  }

  [[nodiscard]] Real divisor() const {
    const Real per_example = row_.averages ? outputs() : 1;
    if (reduction_ == nn::Reduction::sum) return per_example;
    if (reduction_ == nn::Reduction::batch) return per_example * shape_[axis_ == 0 ? 1 : 0];
    Real total = 0;
    for (const Line& line : lines_) {
      Real weight = 0;
      for (const std::int64_t i : line)
        weight = row_.averages ? weight + full_mask_[i] : std::max(weight, full_mask_[i]);
      total += weight;
    }
    return total;
  }

  void work_out() {
    lines_ = lines_along(shape_, axis_);
    label_lines_ = lines_along(label_shape_, axis_);
    divisor_ = divisor();
    const Real scale = divisor_ > 0 ? 1 / divisor_ : 0;
    const Real per_example = row_.averages ? outputs() : 1;
    Shape examples = shape_;
    examples.erase(axis_);
    scores_ = score_sizes_ = Tensor(examples);
    gradient_ = gradient_sizes_ = Tensor(shape_);
    for (std::size_t n = 0; n < lines_.size(); ++n) {
      const ExampleLoss loss = example(n, values_on(lines_[n], z_));
      score_ += loss.score * scale;
      size_ += loss.size * scale;
      scores_.values[n] = loss.score / per_example;
      score_sizes_.values[n] = loss.size / per_example;
      // Slopes are differences of parts that are as large as the terms or, under softmax, their
      // sum.
      Real size = loss.size / (activation_ == "softmax" || row_.couples ? 1 : outputs());
      for (const Real slope : loss.slopes) size = std::max(size, std::abs(slope));
      for (std::int64_t k = 0; k < outputs(); ++k) {
        const std::int64_t i = lines_[n][k];
        gradient_[i] = loss.slopes[k] * scale;
        gradient_sizes_[i] = full_mask_[i] == 0 ? 0 : loss.margin < 1e-2 ? unchecked : size * scale;
      }
    }
  }

  /// Differences of the reference's score vouch for the slopes that it states.
  void check_differences(const Tensor& got) {
    for (int probe = 0; probe < 3 && !lines_.empty(); ++probe) {
      const std::int64_t n = trial_.integer(0, std::ssize(lines_) - 1);
      const std::int64_t k = trial_.integer(0, outputs() - 1);
      const std::int64_t i = lines_[n][k];
      if (gradient_sizes_[i] == 0 || gradient_sizes_[i] == unchecked) continue;
      Values z = values_on(lines_[n], z_);
      const Tensor slope = central_differences(Tensor({}, z[k]), [&](const Tensor& moved) {
        z[k] = moved[0];
        return example(n, z).score / divisor_;
      });
      trial_.expect(got[i], slope[0],
                    {.ulp = 32,
                     .scale = gradient_sizes_[i],
                     .absolute = 1e-8 * outputs() * gradient_sizes_[i]},
                    "gradient against differences");
    }
  }

  Trial& trial_;
  const LossRow& row_;
  Shape shape_, label_shape_;
  int axis_ = 0;
  std::string activation_;
  nn::Reduction reduction_ = nn::Reduction::mean;
  Real smoothing_ = 0;
  nn::Loss loss_ = nn::losses::l2();
  bool has_mask_ = false;
  Tensor z_, y_, weights_, mask_, full_mask_;
  std::vector<Line> lines_, label_lines_;
  Real divisor_ = 0, score_ = 0, size_ = 0;
  Tensor scores_, score_sizes_, gradient_, gradient_sizes_;
};

void check_f_measure(Trial& trial) {
  const std::int64_t count = trial.integer(1, 18), width = trial.integer(1, 2);
  const double beta = trial.coin() ? 1 : 2;
  const NDArray input = trial.input({count, width});
  const NDArray labels = trial.input({count, width}, {0, 1, false, true});
  const NDArray mask = trial.input({count}, {0, 2, false, true});
  const Tensor y = read(labels), weights = read(mask);
  const auto score = [&](const Tensor& z) {
    Real hits = 0, misses = 0, alarms = 0;
    for (std::int64_t n = 0; n < count; ++n) {
      const Real p = 1 / (1 + std::exp((width == 2 ? z(n, 0) : 0) - z(n, width - 1)));
      hits += weights[n] * y(n, width - 1) * p;
      misses += weights[n] * y(n, width - 1) * (1 - p);
      alarms += weights[n] * (1 - y(n, width - 1)) * p;
    }
    const Real total = (1 + beta * beta) * hits + beta * beta * misses + alarms;
    return total == 0 ? 0 : 1 - (1 + beta * beta) * hits / total;
  };
  const nn::Loss loss = nn::losses::f_measure(beta);
  const nn::Activation f = nn::activation(width == 2 ? "softmax" : "sigmoid");
  const auto got = trial.call([&] { return loss.score_and_gradient(labels, input, f, mask); });
  trial.expect(got.score, score(read(input)), {.ulp = 16, .scale = 1}, "score");
  trial.expect(got.gradient, central_differences(read(input), score),
               {.ulp = 16, .scale = 1, .absolute = 1e-9}, "gradient");
}

const Family family("losses", [](Table& table) {
  for (const LossRow& row : rows) {
    table.add(Case{.name = row.name,
                   .run = [&row](Trial& trial) { Problem(trial, row).check(); },
                   .effort = 0.5});
  }
  table.add(Case{.name = "fmeasure", .run = check_f_measure, .takes_empty = false, .effort = 0.3});
});

}  // namespace
}  // namespace nd::validation
