#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nd::trainer {

/// A UTF-8 file's text, without a byte-order mark and with "\n" at its line ends.
[[nodiscard]] std::string read_text(const std::string& path, std::size_t most_bytes = SIZE_MAX);

/// The UTF-8 characters of `text`.
[[nodiscard]] std::vector<std::string_view> split_characters(std::string_view text);

/// The words of `text`, in lower case, and each ASCII punctuation mark on its own.
[[nodiscard]] std::vector<std::string> split_words(std::string_view text);

/// `text` with ASCII letters in lower case.
[[nodiscard]] std::string lower_case(std::string text);

}  // namespace nd::trainer
