#include <nd/kernel/fail.h>
#include <nd/updaters/schedule.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

namespace nd::updaters {

Schedule Schedule::by_epoch() const {
  if (is_fixed()) return *this;
  return Schedule(
      [curve = *this](std::int64_t, std::int64_t epoch) { return curve(epoch, epoch); });
}

namespace schedules {
namespace {

template <class Curve>
Schedule of_iteration(Curve curve) {
  return Schedule([curve](std::int64_t iteration, std::int64_t) {
    return curve(static_cast<double>(iteration));
  });
}

// The checks of one schedule's arguments.
struct Check {
  const char* schedule;

  void that(bool holds, const char* argument, double value, const char* rule) const {
    if (!holds || !std::isfinite(value)) {
      fail("schedules::{}: {} must be {}, not {}", schedule, argument, rule, value);
    }
  }
  void finite(const char* argument, double value) const { that(true, argument, value, "finite"); }
  void amount(const char* argument, double value) const {
    that(value >= 0, argument, value, "finite and at least 0");
  }
  void length(double value) const { that(value > 0, "length", value, "finite and above 0"); }
};

Schedule map_by_name(const Settings& arguments) {
  std::vector<std::pair<std::int64_t, double>> values;
  for (const auto& [key, value] : arguments) {
    std::int64_t start = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), start);
    if (error != std::errc() || end != key.data() + key.size()) {
      fail("schedules::map: the key '{}' must be a whole number", key);
    }
    values.emplace_back(start, value);
  }
  return map(std::move(values));
}

struct Named {
  std::string name;
  Settings arguments;
  Schedule (*make)(const double* values);
};

constexpr double required = std::numeric_limits<double>::quiet_NaN();

std::vector<Named> named_schedules() {
  const CycleOptions usual;
  return {{"fixed", {{"value", required}}, [](const double* v) { return Schedule(v[0]); }},
          {"exponential",
           {{"initial", required}, {"gamma", required}},
           [](const double* v) { return exponential(v[0], v[1]); }},
          {"inverse",
           {{"initial", required}, {"gamma", required}, {"power", required}},
           [](const double* v) { return inverse(v[0], v[1], v[2]); }},
          {"step",
           {{"initial", required}, {"rate", required}, {"length", required}},
           [](const double* v) { return step(v[0], v[1], v[2]); }},
          {"sigmoid",
           {{"initial", required}, {"gamma", required}, {"middle", required}},
           [](const double* v) { return sigmoid(v[0], v[1], v[2]); }},
          {"poly",
           {{"initial", required}, {"power", required}, {"length", required}},
           [](const double* v) { return poly(v[0], v[1], v[2]); }},
          {"map", {}, nullptr},
          {"ramp",
           {{"base", required}, {"length", required}},
           [](const double* v) { return ramp(v[0], v[1]); }},
          {"cosine_warmup",
           {{"peak", required}, {"warmup", 0}, {"length", required}, {"last", 0}},
           [](const double* v) { return cosine_warmup(v[0], v[1], v[2], v[3]); }},
          {"cycle",
           {{"peak", required},
            {"length", required},
            {"initial", usual.initial},
            {"annealing", usual.annealing},
            {"decay", usual.decay}},
           [](const double* v) {
             return cycle(v[0], v[1], {v[2], v[3], v[4]});
           }}};
}

}  // namespace

Schedule exponential(double initial, double gamma) {
  const Check check{"exponential"};
  check.finite("initial", initial);
  check.amount("gamma", gamma);
  return of_iteration([=](double i) { return initial * std::pow(gamma, i); });
}

Schedule inverse(double initial, double gamma, double power) {
  const Check check{"inverse"};
  check.finite("initial", initial);
  check.amount("gamma", gamma);
  check.finite("power", power);
  return of_iteration([=](double i) { return initial / std::pow(1 + gamma * i, power); });
}

Schedule step(double initial, double rate, double length) {
  const Check check{"step"};
  check.finite("initial", initial);
  check.amount("rate", rate);
  check.length(length);
  return of_iteration([=](double i) { return initial * std::pow(rate, std::floor(i / length)); });
}

Schedule sigmoid(double initial, double gamma, double middle) {
  const Check check{"sigmoid"};
  check.finite("initial", initial);
  check.finite("gamma", gamma);
  check.finite("middle", middle);
  return of_iteration([=](double i) { return initial / (1 + std::exp(-gamma * (i - middle))); });
}

Schedule poly(double initial, double power, double length) {
  const Check check{"poly"};
  check.finite("initial", initial);
  check.amount("power", power);
  check.length(length);
  return of_iteration(
      [=](double i) { return i < length ? initial * std::pow(1 - i / length, power) : 0; });
}

Schedule map(std::vector<std::pair<std::int64_t, double>> values) {
  std::sort(values.begin(), values.end(), [](auto a, auto b) { return a.first < b.first; });
  if (values.empty() || values.front().first != 0) fail("schedules::map: the least key must be 0");
  for (std::size_t k = 0; k < values.size(); ++k) {
    Check{"map"}.finite("each value", values[k].second);
    if (k > 0 && values[k].first == values[k - 1].first) {
      fail("schedules::map: the key {} is given twice", values[k].first);
    }
  }
  return Schedule([values = std::move(values)](std::int64_t iteration, std::int64_t) {
    const auto has_begun = [&](const auto& entry) { return entry.first <= iteration; };
    return std::prev(std::partition_point(values.begin() + 1, values.end(), has_begun))->second;
  });
}

Schedule ramp(Schedule base, double length) {
  Check{"ramp"}.length(length);
  return Schedule([base = std::move(base), length](std::int64_t iteration, std::int64_t epoch) {
    return base(iteration, epoch) * std::min(1.0, (static_cast<double>(iteration) + 1) / length);
  });
}

Schedule cosine_warmup(double peak, double warmup, double length, double last) {
  const Check check{"cosine_warmup"};
  check.finite("peak", peak);
  check.finite("last", last);
  check.length(length);
  check.that(warmup >= 0 && warmup <= length, "warmup", warmup, "from 0 to the length");
  return of_iteration([=](double i) {
    if (i < warmup) return peak * i / warmup;
    if (i >= length) return last;
    const double angle = std::numbers::pi * (i - warmup) / (length - warmup);
    return last + (peak - last) * (1 + std::cos(angle)) / 2;
  });
}

Schedule cycle(double peak, double length, const CycleOptions& options) {
  const double initial = options.initial < 0 ? peak / 10 : options.initial;
  const double annealing = options.annealing < 0 ? std::round(length / 10) : options.annealing;
  const double slope_length = std::floor((length - annealing) / 2);
  const Check check{"cycle"};
  check.finite("peak", peak);
  check.finite("initial", initial);
  check.amount("decay", options.decay);
  check.amount("annealing", annealing);
  check.that(slope_length >= 1, "length", length, "at least 2 more than the annealing");
  return of_iteration([=, decay = options.decay](double i) {
    const double at = std::fmod(i, length);
    if (at < 2 * slope_length) {
      return peak - (peak - initial) * std::abs(at - slope_length) / slope_length;
    }
    // An odd iteration may be left between the slopes and the annealing; it must not rise.
    return initial * std::pow(decay, std::max(0.0, at - (length - annealing)));
  });
}

Schedule make(std::string_view name, const Settings& arguments) {
  const std::vector<Named> table = named_schedules();
  std::vector<std::string> known;
  for (const Named& entry : table) known.push_back(entry.name);
  const Named& found = table[find_name("schedules::make", "schedule", name, known)];
  if (found.make == nullptr) return map_by_name(arguments);

  std::vector<double> values;
  for (const auto& [argument, value] : merge_settings(found.name, found.arguments, arguments)) {
    if (std::isnan(value))
      fail("schedules::{}: a number must be given for {}", found.name, argument);
    values.push_back(value);
  }
  return found.make(values.data());
}

}  // namespace schedules
}  // namespace nd::updaters
