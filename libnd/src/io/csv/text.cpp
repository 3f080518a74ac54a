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
  if (characters.find('\n') == std::string_view::npos) {
    std::replace(start_of(text.memory), start_of(text.memory) + characters.size(), '\r', '\n');
  }
  while (characters.starts_with("\uFEFF")) characters.remove_prefix(3);
  if (characters.ends_with('\x1A')) characters.remove_suffix(1);  // DOS's end of file
  return text;
}

}  // namespace nd::io
