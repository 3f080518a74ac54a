#include "base/text.h"

#include <nd/kernel/fail.h>
#include <utf8proc.h>
#include <zlib.h>

#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace nd::trainer {
namespace {

std::string normalized(std::string_view text, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(options | UTF8PROC_COMPOSE | UTF8PROC_STABLE));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return length < 0 ? std::string(text) : std::string(bytes, bytes + length);
}

}  // namespace

std::string composed(std::string_view text) { return normalized(text, 0); }

std::string folded(std::string_view text) {
  return normalized(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
}

std::string read_text(const std::string& path, std::size_t most_bytes) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) fail<IoError>("cannot read '{}': {}", path, std::strerror(errno));
  std::string text;
  char previous = '\0';
  char block[1 << 14];
  for (int count = 0; (count = gzread(file.get(), block, sizeof block)) > 0;) {
    for (const char c : std::string_view(block, count)) {
      if (c == '\0') fail<IoError>("'{}' has NUL bytes; save it as UTF-8 text, not UTF-16", path);
      if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
      previous = c;
    }
    if (text.size() > most_bytes) fail<IoError>("'{}' is over {} bytes long", path, most_bytes);
  }
  int status = Z_OK;
  const std::string_view cause = gzerror(file.get(), &status);  // it starts with the path
  if (status != Z_OK) fail<IoError>("cannot read {}", cause);
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  return text;
}

std::vector<std::string_view> split_characters(std::string_view text) {
  std::vector<std::string_view> characters;
  for (std::size_t start = 0, end = 1; start < text.size(); start = end++) {
    while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
    characters.push_back(text.substr(start, end - start));
  }
  return characters;
}

// The program never sets a locale, so <cctype> knows only ASCII.
std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  bool is_in_word = false;
  for (const unsigned char c : folded(text)) {
    const bool is_letter = std::isalnum(c) != 0 || c >= 0x80;
    if (std::isspace(c) == 0) {
      if (!is_letter || !is_in_word) words.emplace_back();
      words.back() += static_cast<char>(c);
    }
    is_in_word = is_letter;
  }
  return words;
}

}  // namespace nd::trainer
