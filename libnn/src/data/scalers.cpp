#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/saved.h>
#include <nd/nn/scalers.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/fuse.h>
#include <nd/ops/index.h>
#include <nd/ops/limits.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include <cmath>

#include "data/examples.h"

namespace nd::nn {
namespace {

using tabular::Examples;

constexpr double infinity = HUGE_VAL;

bool holds_everywhere(const NDArray& condition) { return all(condition).item<bool>(); }

void check_features(std::string_view op, const Examples& batch, const NDArray& fitted) {
  if (fitted.defined() && fitted.size() != batch.columns()) {
    fail<ShapeError>("{}: shape {} has {} features along axis {}, but the scaler was fitted to {}",
                     op, batch.data().shape(), batch.columns(), batch.axis(), fitted.size());
  }
}

void check_finite(std::string_view op, const NDArray& is_finite) {
  if (holds_everywhere(is_finite)) return;
  fail("{}: feature {} holds NaN or infinity, or its spread overflows; mask such entries out", op,
       argmin(is_finite).item<std::int64_t>());
}

void check_range(std::string_view op, double low, double high) {
  if (!(low < high && std::isfinite(high - low))) {
    fail("{}: the range from {} to {} must be finite and ascending", op, low, high);
  }
}

const NDArray& fitted(std::string_view op, const NDArray& statistic) {
  if (!statistic.defined()) fail("{}: the scaler has not been fitted", op);
  return statistic;
}

// The weight, mean and summed squared deviations of each feature of one batch.
struct Moments {
  NDArray weight;
  NDArray mean;
  NDArray squares;
};

Moments moments_of(const Examples& batch, const NDArray& mask) {
  const AxisList axes = batch.example_axes();
  const NDArray& x = batch.data();
  if (!mask.defined() && batch.count() > 0) {
    const auto precise = [&] { return NDArray({batch.columns()}, f64); };
    return {full({batch.columns()}, batch.count(), f64), mean(x, axes, {}, precise()),
            var(x, axes, {.ddof = 0}, precise()) * batch.count()};
  }
  const NDArray weights = batch.weights(mask).as(f64).broadcast_to(x.shape());
  const NDArray weight = sum(weights, axes);
  const NDArray average =
      sum(where(weights != 0, x * weights, 0), axes) / where(weight == 0, 1, weight);
  const NDArray deviations = where(weights != 0, x - along(average, batch.axis(), x), 0);
  return {weight, average, sum(deviations * deviations * weights, axes)};
}

// Reads a saved state, refusing what does not belong in it.
class SavedState {
 public:
  SavedState(std::string_view op, const ArrayMap& state) : op_(op), state_(state) {}

  [[nodiscard]] double number(const std::string& name) const {
    const NDArray value = find(name);
    if (value.size() != 1)
      fail("{}: '{}' must be one number, not of shape {}", op_, name, value.shape());
    return value.item<double>();
  }

  [[nodiscard]] int integer(const std::string& name) const {
    const double value = number(name);
    if (!(std::abs(value) <= 64 && value == std::trunc(value)))
      fail("{}: '{}' cannot be {}", op_, name, value);
    return static_cast<int>(value);
  }

  /// A copy of a vector as long as `sibling`. An empty one stands for a scaler that was not fitted.
  [[nodiscard]] NDArray vector(const std::string& name, const std::string& sibling) const {
    const NDArray value = find(name);
    if (value.rank() != 1 || value.shape() != find(sibling).shape()) {
      fail("{}: '{}' of shape {} must be a vector as long as '{}'", op_, name, value.shape(),
           sibling);
    }
    return value.size() == 0 ? NDArray() : value.astype(f64);
  }

 private:
  [[nodiscard]] NDArray find(const std::string& name) const {
    return kernel::saved_array(op_, state_, name);
  }

  std::string_view op_;
  const ArrayMap& state_;
};

}  // namespace

NDArray Scaler::transform(const NDArray& x, const NDArray& mask, Out out) const {
  return apply("Scaler::transform", /*reverts=*/false, x, mask, out);
}

NDArray Scaler::revert(const NDArray& y, const NDArray& mask, Out out) const {
  return apply("Scaler::revert", /*reverts=*/true, y, mask, out);
}

NDArray Scaler::apply(std::string_view op, bool reverts, const NDArray& x, const NDArray& mask,
                      Out out) const {
  static const auto forward =
      fuse([](Expr& result, Expr value, Expr center, Expr divisor, Expr offset) {
        result = (value - center) / divisor + offset;
      });
  static const auto backward =
      fuse([](Expr& result, Expr value, Expr center, Expr divisor, Expr offset) {
        result = (value - offset) * divisor + center;
      });
  if (!mapping_.center.defined())
    fail("{}: the scaler must first be fitted to examples of every feature", op);
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : f32;
  if (out.array() != nullptr) kernel::check_output(op, *out.array(), x.shape(), dtype);
  NDArray result =
      out.array() != nullptr ? *out.array() : kernel::allocate_like(x, x.shape(), dtype);

  const bool is_one_example = x.rank() == 1 && mapping_.center.size() > 1;
  const Examples batch(op, is_one_example ? x(newaxis) : x, is_one_example ? 1 : mapping_.axis);
  const NDArray target = result.reshape(batch.data().shape());
  const NDArray is_kept =
      mask.defined() ? batch.weights(is_one_example ? mask(newaxis) : mask) != 0 : NDArray();
  if (mapping_.center.rank() == 1) check_features(op, batch, mapping_.center);

  // What rounding takes from the center goes into the offset, so a large mean costs f32 no
  // accuracy.
  const DType precision =
      dtype == f64 || result.dtype() == f64 || (itemsize(x.dtype()) > 2 && x.dtype() != f32) ? f64
                                                                                             : f32;
  const NDArray center = mapping_.center.as(precision);
  const NDArray offset = (center - mapping_.center) / mapping_.divisor + mapping_.offset;
  const auto place = [&](const NDArray& vector) {
    return (vector.rank() == 0 ? vector : along(vector, batch.axis(), target)).as(precision);
  };
  (reverts ? backward : forward)(target, batch.data(), place(center), place(mapping_.divisor),
                                 place(offset));
  if (mask.defined()) apply_mask(target, is_kept);
  return result;
}

StandardScaler::StandardScaler(const StandardOptions& options) : options_(options) {
  if (!(options.least_stddev >= 0 && std::isfinite(options.least_stddev))) {
    fail("StandardScaler: least_stddev is {}, but must be finite and not negative",
         options.least_stddev);
  }
}

StandardScaler::StandardScaler(const NDArray& mean, const NDArray& stddev,
                               const StandardOptions& options)
    : StandardScaler(options) {
  if (mean.rank() != 1 || stddev.shape() != mean.shape()) {
    fail<ShapeError>("StandardScaler: mean {} and stddev {} must be vectors of one length",
                     mean.shape(), stddev.shape());
  }
  weight_ = ones(mean.shape(), f64);
  mean_ = mean.astype(f64);
  squares_ = square(stddev.as(f64));
  if (!holds_everywhere(isfinite(mean_) & isfinite(squares_) & (stddev >= 0))) {
    fail("StandardScaler: every mean must be finite, and every stddev finite and not negative");
  }
  update_mapping();
}

StandardScaler& StandardScaler::fit(const NDArray& x, const NDArray& mask) {
  return *this = StandardScaler(options_).partial_fit(x, mask);
}

StandardScaler& StandardScaler::partial_fit(const NDArray& x, const NDArray& mask) {
  constexpr std::string_view op = "StandardScaler::fit";
  const Examples batch(op, x, options_.axis);
  check_features(op, batch, mean_);
  Moments joined = moments_of(batch, mask);
  if (mean_.defined()) {  // Chan's update, which never subtracts two large sums
    const NDArray weight = weight_ + joined.weight;
    const NDArray gap = joined.mean - mean_;
    const NDArray shift = gap * (joined.weight / where(weight == 0, 1, weight));
    joined = {weight, mean_ + shift, squares_ + joined.squares + weight_ * shift * gap};
  }
  check_finite(op, isfinite(joined.mean) & isfinite(joined.squares));
  weight_ = joined.weight;
  mean_ = joined.mean;
  squares_ = joined.squares;
  update_mapping();
  return *this;
}

void StandardScaler::update_mapping() {
  mapping_ = {};
  if (!mean_.defined() || !holds_everywhere(weight_ > 0)) return;
  // A spread within the rounding error of the mean is that of a constant.
  const NDArray spread = maximum(stddev(), options_.least_stddev);
  mapping_ = {mean_, where(spread > 16 * epsilon(f64) * abs(mean_), spread, 1), 0, options_.axis};
}

NDArray StandardScaler::mean() const {
  return where(weight_ > 0, fitted("StandardScaler::mean", mean_), NAN);
}

NDArray StandardScaler::stddev() const {
  return sqrt(fitted("StandardScaler::stddev", squares_) / weight_);
}

ArrayMap StandardScaler::state() const {
  return {{"axis", scalar(options_.axis)},
          {"least_stddev", scalar(options_.least_stddev)},
          {"weight", weight_.astype(f64)},
          {"mean", mean_.astype(f64)},
          {"squares", squares_.astype(f64)}};
}

void StandardScaler::load_state(const ArrayMap& state) {
  constexpr std::string_view op = "StandardScaler::load_state";
  const SavedState saved(op, state);
  StandardScaler loaded({saved.integer("axis"), saved.number("least_stddev")});
  loaded.mean_ = saved.vector("mean", "weight");
  loaded.weight_ = saved.vector("weight", "mean");
  loaded.squares_ = saved.vector("squares", "mean");
  if (!holds_everywhere(isfinite(loaded.mean_) & isfinite(loaded.weight_ + loaded.squares_) &
                        (minimum(loaded.weight_, loaded.squares_) >= 0))) {
    fail("{}: the statistics must be finite, and 'weight' and 'squares' not negative", op);
  }
  loaded.update_mapping();
  *this = loaded;
}

StandardScaler vgg16_scaler(int channel_axis) {
  return {array({123.68, 116.779, 103.939}), ones({3}), {.axis = channel_axis}};
}

MinMaxScaler::MinMaxScaler(const MinMaxOptions& options) : options_(options) {
  check_range("MinMaxScaler", options.low, options.high);
}

MinMaxScaler& MinMaxScaler::fit(const NDArray& x, const NDArray& mask) {
  return *this = MinMaxScaler(options_).partial_fit(x, mask);
}

MinMaxScaler& MinMaxScaler::partial_fit(const NDArray& x, const NDArray& mask) {
  constexpr std::string_view op = "MinMaxScaler::fit";
  const Examples batch(op, x, options_.axis);
  check_features(op, batch, min_);
  const NDArray weights = batch.weights(mask);
  // A feature that has had no examples runs from infinity down to minus infinity.
  NDArray low = min_.defined() ? min_ : full({batch.columns()}, infinity, f64);
  NDArray high = max_.defined() ? max_ : -low;
  if (batch.count() > 0) {
    const auto unmasked_or = [&](double filler) {
      return mask.defined() ? where(weights != 0, batch.data(), filler) : batch.data();
    };
    low = minimum(low, nd::min(unmasked_or(infinity), batch.example_axes()));
    high = maximum(high, nd::max(unmasked_or(-infinity), batch.example_axes()));
  }
  check_finite(op, isfinite(high - low) | (low > high));
  min_ = low;
  max_ = high;
  update_mapping();
  return *this;
}

void MinMaxScaler::update_mapping() {
  mapping_ = {};
  if (!min_.defined() || !holds_everywhere(min_ <= max_)) return;
  const NDArray spread = where(min_ == max_, 1, max_ - min_);
  mapping_ = {min_, spread / (options_.high - options_.low), options_.low, options_.axis};
}

NDArray MinMaxScaler::min() const { return fitted("MinMaxScaler::min", min_).dup(); }

NDArray MinMaxScaler::max() const { return fitted("MinMaxScaler::max", max_).dup(); }

ArrayMap MinMaxScaler::state() const {
  return {{"low", scalar(options_.low)},
          {"high", scalar(options_.high)},
          {"axis", scalar(options_.axis)},
          {"min", min_.astype(f64)},
          {"max", max_.astype(f64)}};
}

void MinMaxScaler::load_state(const ArrayMap& state) {
  constexpr std::string_view op = "MinMaxScaler::load_state";
  const SavedState saved(op, state);
  MinMaxScaler loaded({saved.number("low"), saved.number("high"), saved.integer("axis")});
  loaded.min_ = saved.vector("min", "max");
  loaded.max_ = saved.vector("max", "min");
  const NDArray spread = loaded.max_ - loaded.min_;
  if (!holds_everywhere((isfinite(spread) & (spread >= 0)) | (spread == -infinity))) {
    fail("{}: 'min' and 'max' must be finite and in order", op);
  }
  loaded.update_mapping();
  *this = loaded;
}

ImageScaler::ImageScaler(const ImageOptions& options) : options_(options) {
  check_range("ImageScaler", options.low, options.high);
  if (options.bits < 1 || options.bits > 32)
    fail("ImageScaler: {} bits; there must be from 1 to 32", options.bits);
  const double brightest = std::ldexp(1.0, options.bits) - 1;
  mapping_ = {scalar(0.0), scalar(brightest / (options.high - options.low)), options.low,
              options.axis};
}

ArrayMap ImageScaler::state() const {
  return {{"low", scalar(options_.low)},
          {"high", scalar(options_.high)},
          {"bits", scalar(options_.bits)},
          {"axis", scalar(options_.axis)}};
}

void ImageScaler::load_state(const ArrayMap& state) {
  const SavedState saved("ImageScaler::load_state", state);
  *this = ImageScaler(
      {saved.number("low"), saved.number("high"), saved.integer("bits"), saved.integer("axis")});
}

}  // namespace nd::nn
