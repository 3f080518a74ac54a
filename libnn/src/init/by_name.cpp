// The table of built-in initialisers.

#include <nd/kernel/dtypes.h>
#include <nd/nn/init.h>
#include <nd/ops/arithmetic.h>
#include <nd/random.h>

#include "names.h"

namespace nd::nn {
namespace {

using init::Distribution;
using init::Fan;
using init::Options;

using Scheme = NDArray (*)(const Shape&, Random&, const Options&, const Settings&);

template <NDArray (*scheme)(const Shape&, const Options&)>
NDArray fixed(const Shape& shape, Random& /*rng*/, const Options& options,
              const Settings& /*settings*/) {
  return scheme(shape, options);
}

template <NDArray (*scheme)(const Shape&, Random&, const Options&)>
NDArray drawn(const Shape& shape, Random& rng, const Options& options,
              const Settings& /*settings*/) {
  return scheme(shape, rng, options);
}

template <Distribution distribution, Fan fan>
NDArray scaled(const Shape& shape, Random& rng, const Options& options, const Settings& settings) {
  return init::variance_scaling(shape, rng, {setting(settings, "scale"), fan, distribution},
                                options);
}

NDArray orthogonal(const Shape& shape, Random& rng, const Options& options,
                   const Settings& settings) {
  const auto method =
      setting(settings, "qr") != 0 ? init::Factorization::qr : init::Factorization::svd;
  return init::orthogonal(shape, rng,
                          {.gain = options.gain, .dtype = options.dtype, .method = method});
}

NDArray gaussian(const Shape& shape, Random& rng, const Options& options,
                 const Settings& settings) {
  const Initializer normal([&](const Shape& wanted, Random& source) {
    return source.normal(wanted, setting(settings, "mean"), setting(settings, "stddev"),
                         kernel::compute_dtype(options.dtype));
  });
  return normal(shape, rng, options);
}

struct Entry {
  const char* name;
  Scheme scheme;
  Settings defaults = {};
};

const std::vector<Entry>& table() {
  constexpr Distribution normal = Distribution::truncated_normal;
  constexpr Distribution uniform = Distribution::uniform;
  // clang-format off
  static const std::vector<Entry> entries{
      {"zero",                        fixed<init::zero>},
      {"ones",                        fixed<init::ones>},
      {"identity",                    fixed<init::identity>},
      {"distribution",                gaussian, {{"mean", 0}, {"stddev", 1}}},
      {"lecun_normal",                drawn<init::lecun_normal>},
      {"lecun_uniform",               drawn<init::lecun_uniform>},
      {"uniform",                     drawn<init::uniform>},
      {"xavier",                      drawn<init::xavier>},
      {"xavier_uniform",              drawn<init::xavier_uniform>},
      {"xavier_legacy",               drawn<init::xavier_legacy>},
      {"sigmoid_uniform",             drawn<init::sigmoid_uniform>},
      {"relu",                        drawn<init::relu>},
      {"relu_uniform",                drawn<init::relu_uniform>},
      {"var_scaling_normal_fan_in",   scaled<normal, Fan::in>, {{"scale", 1}}},
      {"var_scaling_normal_fan_out",  scaled<normal, Fan::out>, {{"scale", 1}}},
      {"var_scaling_normal_fan_avg",  scaled<normal, Fan::average>, {{"scale", 1}}},
      {"var_scaling_uniform_fan_in",  scaled<uniform, Fan::in>, {{"scale", 1}}},
      {"var_scaling_uniform_fan_out", scaled<uniform, Fan::out>, {{"scale", 1}}},
      {"var_scaling_uniform_fan_avg", scaled<uniform, Fan::average>, {{"scale", 1}}},
      {"orthogonal",                  orthogonal, {{"qr", 0}}},
  };
  // clang-format on
  return entries;
}

constexpr detail::Alias aliases[] = {{"zeros", "zero"},
                                     {"normal", "lecun_normal"},
                                     {"xavier_fan_in", "lecun_normal"},
                                     {"he_normal", "relu"},
                                     {"he_uniform", "relu_uniform"}};

}  // namespace

std::vector<std::string> initializer_names() { return detail::names_in(table()); }

Initializer initializer(std::string_view name, const Settings& settings) {
  const Entry& entry = table()[detail::look_up("initializer", name, initializer_names(), aliases)];
  Settings merged = entry.defaults;
  merged.emplace_back("gain", 1);
  merged = merge_settings(entry.name, merged, settings);
  for (const Setting& each : merged) detail::finite_setting(entry.name, merged, each.name);
  return [scheme = entry.scheme, merged](const Shape& shape, Random& rng, Options options) {
    options.gain *= setting(merged, "gain");
    return scheme(shape, rng, options, merged);
  };
}

}  // namespace nd::nn
