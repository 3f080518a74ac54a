#pragma once

#include <fmt/format.h>
#include <nd/core/dims.h>
#include <nd/core/error.h>

#include <string>

namespace nd::detail {

// Both are out of line, since instantiating fmt's writers in every file would double its build
// time.
ND_API std::string format_message(fmt::string_view format, fmt::format_args values);
ND_API fmt::format_context::iterator format_text(const fmt::formatter<fmt::string_view>& formatter,
                                                 fmt::string_view text,
                                                 fmt::format_context& context);

}  // namespace nd::detail

// Shapes, strides and dtypes print the same in every message.

/// @cond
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
    return nd::detail::format_text(*this, nd::to_string(dims), context);
  }
};

template <>
struct fmt::formatter<nd::DType> : fmt::formatter<fmt::string_view> {
  auto format(nd::DType dtype, fmt::format_context& context) const {
    return nd::detail::format_text(*this, nd::dtype_name(dtype), context);
  }
};
/// @endcond

namespace nd {

/// Throws a `Kind` whose message gives the op, the values and the rule.
///
///   fail<ShapeError>("matmul: cannot multiply {} by {}: inner sizes must match",
///                    a.shape(), b.shape());
template <class Kind = ValueError, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Values&...> format,
                                                 const Values&... values) {
#if FMT_VERSION >= 100000
  const fmt::string_view text = format.get();
#else
  const fmt::string_view text = format;
#endif
  throw Kind(detail::format_message(text, fmt::make_format_args(values...)));
}

}  // namespace nd
