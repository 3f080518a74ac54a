#pragma once

#include <string>
#include <string_view>

namespace nd::io {

/// Text from a file as it may appear in a message: in quotes, shortened, without control
/// characters.
std::string excerpt(std::string_view text);

/// `text` with A to Z made small, whatever the locale.
std::string lower_case(std::string_view text);

/// The system's words for an `errno` value.
std::string system_message(int code);

}  // namespace nd::io
