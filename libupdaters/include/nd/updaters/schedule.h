#pragma once

#include <nd/core/settings.h>

#include <cstdint>
#include <memory>
#include <utility>

namespace nd::updaters {

/// A setting's value as a function of the iteration and the epoch, which both count from 0.
class ND_API Schedule {
 public:
  /// The same value at all times.
  Schedule(double value) : fixed_(value) {}

  /// The value that `function(iteration, epoch)` returns.
  template <class Function>
    requires std::is_invocable_r_v<double, const Function&, std::int64_t, std::int64_t> &&
                 (!std::is_same_v<Function, Schedule>)
  explicit Schedule(Function function)
      : function_(std::make_shared<const Function>(std::move(function))),
        call_([](const void* stored, std::int64_t iteration, std::int64_t epoch) -> double {
          return (*static_cast<const Function*>(stored))(iteration, epoch);
        }) {}

  /// The value at that time.
  [[nodiscard]] double operator()(std::int64_t iteration, std::int64_t epoch = 0) const {
    return is_fixed() ? fixed_ : call_(function_.get(), iteration, epoch);
  }

  /// True if it was made from a plain number.
  [[nodiscard]] bool is_fixed() const { return call_ == nullptr; }

  /// The same curve, counting epochs where this one counts iterations.
  [[nodiscard]] Schedule by_epoch() const;

 private:
  double fixed_ = 0;
  std::shared_ptr<const void> function_;
  double (*call_)(const void*, std::int64_t, std::int64_t) = nullptr;
};

/// The built-in schedules, in which `i` is the iteration. Each throws ValueError for an argument
/// that is not finite, or for a length that makes no sense.
namespace schedules {

/// `initial * gamma^i`.
[[nodiscard]] ND_API Schedule exponential(double initial, double gamma);
/// `initial / (1 + gamma * i)^power`.
[[nodiscard]] ND_API Schedule inverse(double initial, double gamma, double power);
/// `initial * rate^floor(i / length)`.
[[nodiscard]] ND_API Schedule step(double initial, double rate, double length);
/// `initial / (1 + exp(-gamma * (i - middle)))`. It falls if `gamma` is negative.
[[nodiscard]] ND_API Schedule sigmoid(double initial, double gamma, double middle);
/// `initial * (1 - i / length)^power`, and 0 from `length` on.
[[nodiscard]] ND_API Schedule poly(double initial, double power, double length);
/// The value of the greatest key that is at most `i`. Key 0 must be there, and none twice.
[[nodiscard]] ND_API Schedule map(std::vector<std::pair<std::int64_t, double>> values);
/// `base` times `min(1, (i + 1) / length)`.
[[nodiscard]] ND_API Schedule ramp(Schedule base, double length);
/// A line from 0 to `peak` over `warmup` iterations, then half a cosine that reaches `last` at
/// `length` and stays there.
[[nodiscard]] ND_API Schedule cosine_warmup(double peak, double warmup, double length,
                                            double last = 0);

/// The shape of a `cycle`. A negative number stands for the default.
struct CycleOptions {
  double initial = -1;    ///< Where a cycle starts. By default a tenth of the peak.
  double annealing = -1;  ///< Iterations at the end of a cycle. By default a tenth of them.
  double decay = 0.1;     ///< The factor for each of those.
};

/// Cycles of `length` iterations: a line up to `peak`, a line back, then exponential annealing.
[[nodiscard]] ND_API Schedule cycle(double peak, double length, const CycleOptions& options = {});

/// A schedule by name, with its arguments under the names above. `fixed` takes `value`, `ramp`
/// takes a fixed `base`, and `map` takes its keys as names: `{{"0", 0.1}, {"500", 0.01}}`.
[[nodiscard]] ND_API Schedule make(std::string_view name, const Settings& arguments);

}  // namespace schedules
}  // namespace nd::updaters
