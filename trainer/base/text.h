#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nd::trainer {

/// The text of a UTF-8 file, which may be gzipped, without a byte-order mark and with "\n" at its
/// line ends.
[[nodiscard]] std::string read_text(const std::string& path, std::size_t most_bytes = SIZE_MAX);

/// The UTF-8 characters of `text`.
[[nodiscard]] std::vector<std::string_view> split_characters(std::string_view text);

/// The words of `text`, folded, and each ASCII punctuation mark on its own.
[[nodiscard]] std::vector<std::string> split_words(std::string_view text);

/// `text` in Unicode's composed form, NFC. Here and below, text that is not UTF-8 stays as it is.
[[nodiscard]] std::string composed(std::string_view text);

/// `text` without differences of letter case, width and invisible characters.
[[nodiscard]] std::string folded(std::string_view text);

}  // namespace nd::trainer
