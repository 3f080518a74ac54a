#include "run/history.h"

#include <fmt/format.h>
#include <nd/ops/create.h>

#include <algorithm>
#include <cmath>

namespace nd::trainer {
namespace {

constexpr double picture_width = 720, panel_height = 280;
constexpr double left = 80, right = picture_width - 30, top = 40, bottom = panel_height - 45;
constexpr std::int64_t most_points = 1000;

struct Curve {
  std::string name;
  const std::vector<double>* values;
};

// A range that ends on round numbers, with a few round ticks.
struct Axis {
  double low, high, step;

  Axis(double least, double most, double least_step) {
    const double rough = std::max({(most - least) / 5, least_step, std::abs(most) * 1e-3, 1e-30});
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    low = std::floor(least / step) * step;
    high = std::max(std::ceil(most / step) * step, low + step);
  }

  [[nodiscard]] double position(double value, double from, double to) const {
    return from + (value - low) / (high - low) * (to - from);
  }
};

std::string label(double x, double y, const char* anchor, const std::string& text,
                  const char* colour = "#333") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", x, y,
                     anchor, colour, text);
}

std::string panel(const std::vector<Curve>& curves, std::int64_t epochs) {
  double least = HUGE_VAL, most = -HUGE_VAL;
  for (const Curve& curve : curves) {
    for (const double value : *curve.values) {
      least = std::fmin(least, value);
      most = std::fmax(most, value);
    }
  }
  const Axis across(1, static_cast<double>(epochs), 1), up(least, most, 0);

  std::string svg = label((left + right) / 2, bottom + 36, "middle", "epoch");
  for (double tick = up.low; tick < up.high + up.step / 2; tick += up.step) {
    const double y = up.position(tick, bottom, top);
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", left, y, right);
    svg +=
        label(left - 8, y + 4, "end", fmt::format("{:.5g}", std::round(tick / up.step) * up.step));
  }
  for (double tick = across.low; tick <= across.high; tick += across.step)
    svg +=
        label(across.position(tick, left, right), bottom + 18, "middle", fmt::format("{}", tick));

  for (std::size_t i = 0; i < curves.size(); ++i) {
    const char* colour = curves[i].name.starts_with("train") ? "#0072b2" : "#d55e00";
    std::string points;
    for (std::int64_t epoch = epochs; epoch > 0; epoch -= epochs / most_points + 1) {
      const double value = (*curves[i].values)[epoch - 1];
      if (std::isnan(value)) continue;
      points += fmt::format("{:.1f},{:.1f} ", across.position(double(epoch), left, right),
                            up.position(value, bottom, top));
    }
    // The last point is there twice, so that a single epoch shows as a dot.
    svg += fmt::format(
        "<polyline points='{}{}' fill='none' stroke='{}' stroke-width='2.5' "
        "stroke-linecap='round' stroke-linejoin='round'/>\n",
        points.substr(0, points.find(' ') + 1), points, colour);
    svg += label(left + 120.0 * double(i), top - 14, "start", curves[i].name, colour);
  }
  return svg;
}

}  // namespace

History::History(const ArrayMap& state) {
  for (const auto& [name, values] : state) {
    measures_[name] = values.to_vector<double>();
    epochs_ = std::max(epochs_, values.size());
  }
  for (auto& [name, values] : measures_) values.resize(epochs_, NAN);
}

ArrayMap History::state() const {
  ArrayMap state;
  for (const auto& [name, values] : measures_) state[name] = array(values);
  return state;
}

void History::add(const Scores& measures) {
  for (const auto& [name, value] : measures) {
    measures_[name].resize(epochs_, NAN);
    measures_[name].push_back(std::isfinite(value) ? value : NAN);
  }
  ++epochs_;
  for (auto& [name, values] : measures_) values.resize(epochs_, NAN);
}

std::string History::json_lines(std::int64_t first) const {
  std::string text;
  for (std::int64_t epoch = first; epoch < epochs_; ++epoch) {
    text += fmt::format("{{\"epoch\": {}", epoch + 1);
    for (const auto& [name, values] : measures_) {
      if (!std::isnan(values[epoch])) text += fmt::format(", \"{}\": {}", name, values[epoch]);
    }
    text += "}\n";
  }
  return text;
}

std::string History::curves() const {
  const std::vector<std::vector<std::string>> panels{
      {"train_loss", "test_loss"}, {"test_accuracy"}, {"test_rmse"}};
  std::string body;
  double height = 0;
  for (const std::vector<std::string>& names : panels) {
    std::vector<Curve> curves;
    for (const std::string& name : names) {
      if (measures_.contains(name)) curves.push_back({name, &measures_.at(name)});
    }
    if (curves.empty()) continue;
    body +=
        fmt::format("<g transform='translate(0 {})'>\n{}</g>\n", height, panel(curves, epochs_));
    height += panel_height;
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' "
      "viewBox='0 0 {0} {1}' font-family='sans-serif' font-size='13'>\n"
      "<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
      picture_width, height, body);
}

}  // namespace nd::trainer
