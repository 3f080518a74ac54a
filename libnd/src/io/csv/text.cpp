#include "io/csv/text.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

namespace nd::io {
namespace {

char* start_of(const NDArray& memory) { return static_cast<char*>(memory.raw_data()); }

Text read_bytes(Source& source, std::int64_t expected_bytes) {
  NDArray memory({expected_bytes + 1}, u8);
  std::int64_t length = source.read_up_to(start_of(memory), memory.size());
  while (length == memory.size()) {
    NDArray larger({length * 2}, u8);
    std::memcpy(start_of(larger), start_of(memory), length);
    memory = std::move(larger);
    length += source.read_up_to(start_of(memory) + length, memory.size() - length);
  }
  return {memory, {start_of(memory), static_cast<std::size_t>(length)}};
}

Text from_utf16(const Source& source, const Text& text) {
  std::size_t input_left = text.characters.size(), output_left = input_left * 2;
  const NDArray memory({output_left}, u8);
  char* input = start_of(text.memory);
  char* output = start_of(memory);
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    source.refuse("cannot convert it from UTF-16: {}", system_message(errno));
  }
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  if (input_left != 0) source.refuse("its UTF-16 text is cut off or damaged");
  return {memory, {start_of(memory), output}};
}

// If the first line ends in a CR without an LF, makes each such CR an LF. A file with those line
// ends can hold an LF too: in a quoted cell, or at its end.
void replace_lone_returns(std::span<char> text) {
  const auto is_return = [](char c) { return c == '\r'; };
  const auto first = std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; });
  for (auto run = first; run != text.end();) {
    const auto after = std::find_if_not(run, text.end(), is_return);
    const bool is_lone = after == text.end() || *after != '\n';
    if (is_lone) std::fill(run, after, '\n');
    if (!is_lone && run == first) return;
    run = std::find_if(after, text.end(), is_return);
  }
}

}  // namespace

Text read_text(Source& source, std::int64_t expected_bytes) {
  Text text = read_bytes(source, expected_bytes);
  std::string_view& characters = text.characters;
  if (characters.starts_with("\xFF\xFE") || characters.starts_with("\xFE\xFF")) {
    text = from_utf16(source, text);
  }
  // A binary file shows itself early. A NUL further on is refused with the cell that holds it.
  if (characters.substr(0, 4096).find('\0') != std::string_view::npos) {
    source.refuse("it has NUL bytes, so it is neither UTF-8 text nor npy, npz, safetensors or IDX");
  }
  replace_lone_returns({start_of(text.memory), characters.size()});
  while (characters.starts_with("\uFEFF")) characters.remove_prefix(3);
  if (characters.ends_with('\x1A')) characters.remove_suffix(1);  // DOS's end of file
  return text;
}

}  // namespace nd::io
