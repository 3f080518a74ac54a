#include <fmt/format.h>
#include <nd/kernel/fail.h>

std::string nd::detail::format_message(fmt::string_view format, fmt::format_args values) {
  return fmt::vformat(format, values);
}

fmt::format_context::iterator nd::detail::format_text(
    const fmt::formatter<fmt::string_view>& formatter, fmt::string_view text,
    fmt::format_context& context) {
  return formatter.format(text, context);
}
