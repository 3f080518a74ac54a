#include <fmt/format.h>
#include <nd/kernel/fail.h>

std::string nd::detail::format_message(fmt::string_view format, fmt::format_args values) {
  return fmt::vformat(format, values);
}
