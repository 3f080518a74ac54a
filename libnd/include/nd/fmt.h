#pragma once

// Lets fmt format arrays, shapes, strides and dtypes. No other public header needs fmt, so nd/nd.h
// leaves this one out, and a program that includes it links fmt itself.

#include <fmt/ranges.h>
#include <nd/kernel/fail.h>  // the formatters of shapes, strides and dtypes
#include <nd/print.h>

/// @cond
/// "{}" gives `nd::to_string(a)`, and "{:.3}" sets its precision.
template <>
struct fmt::formatter<nd::NDArray> {
  nd::PrintOptions options;

  constexpr auto parse(fmt::format_parse_context& context) {
    const char* at = context.begin();
    if (at == context.end() || *at != '.') return at;
    options.precision = 0;
    for (++at; at != context.end() && *at >= '0' && *at <= '9' && options.precision < 100; ++at) {
      options.precision = options.precision * 10 + (*at - '0');
    }
    return at;
  }

  auto format(const nd::NDArray& a, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", nd::to_string(a, options));
  }
};
/// @endcond
