#pragma once

#include <fmt/format.h>
#include <nd/core/dims.h>
#include <nd/core/error.h>

#include <string>

// Shapes, strides and dtypes print the same in every message.

FMT_BEGIN_NAMESPACE
template <class T, class Char>
struct is_range;
FMT_END_NAMESPACE

// Otherwise <fmt/ranges.h> would offer a second formatter.
template <class Tag>
struct fmt::is_range<nd::Dims<Tag>, char> : std::false_type {};

template <class Tag>
struct fmt::formatter<nd::Dims<Tag>> : fmt::formatter<fmt::string_view> {
  auto format(const nd::Dims<Tag>& dims, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(nd::to_string(dims), context);
  }
};

template <>
struct fmt::formatter<nd::DType> : fmt::formatter<fmt::string_view> {
  auto format(nd::DType dtype, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(nd::dtype_name(dtype), context);
  }
};

namespace nd {

namespace detail {
ND_API std::string format_message(fmt::string_view format, fmt::format_args values);
}

/// Throws a `Kind` whose message gives the op, the values and the rule.
///
///   fail<ShapeError>("matmul: cannot multiply {} by {}: inner sizes must match", a.shape(),
///   b.shape());
template <class Kind = ValueError, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Values&...> format,
                                                 const Values&... values) {
  throw Kind(detail::format_message(format, fmt::make_format_args(values...)));
}

}  // namespace nd
