#include <charconv>

#include "io/formats.h"
#include "io/payload.h"

namespace nd::io {
namespace {

constexpr std::uint64_t max_header_bytes = 1 << 20;

// NumPy's code for a dtype, such as "f4".
std::string type_code(DType dtype) {
  const char kind = is_floating(dtype)   ? 'f'
                    : is_unsigned(dtype) ? 'u'
                    : is_integer(dtype)  ? 'i'
                                         : 'b';
  return fmt::format("{}{}", kind, itemsize(dtype));
}

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  HeaderParser(const Source& source, std::string_view text) : source_(source), rest_(text) {}

  Payload parse() {
    bool has_descr = false, has_order = false, has_shape = false;
    expect("{");
    parse_items("}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr" && !std::exchange(has_descr, true)) {
        parse_descr();
      } else if (key == "fortran_order" && !std::exchange(has_order, true)) {
        parse_order();
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        parse_shape();
      } else {
        source_.refuse("its npy header has an unknown or repeated key {}", excerpt(key));
      }
    });
    skip_spaces();
    if (!rest_.empty()) refuse_syntax("the end");
    if (!has_descr || !has_order || !has_shape) {
      source_.refuse("its npy header must have 'descr', 'fortran_order' and 'shape'");
    }
    return payload_;
  }

 private:
  void parse_descr() {
    if (accept("[")) source_.refuse("structured dtypes are not supported; save each field apart");
    const std::string_view descr = parse_string();
    std::string_view code = descr;
    if (code.starts_with('>')) payload_.byte_order = std::endian::big;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O')) source_.refuse("it holds pickled objects, which are never loaded");
    for (const DType dtype : all_dtypes) {
      if (dtype == bf16 || code != type_code(dtype)) continue;
      payload_.dtype = dtype;
      return;
    }
    source_.refuse(
        "the dtype {} is not supported: only bool, integers and floats of up to 64 bits are",
        excerpt(descr));
  }

  void parse_order() {
    if (accept("True")) {
      payload_.order = Order::f;
    } else {
      expect("False");
    }
  }

  void parse_shape() {
    std::vector<std::uint64_t> extents;
    expect("(");
    parse_items(")", [&] {
      skip_spaces();
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), extents.emplace_back());
      if (error != std::errc()) refuse_syntax("an extent");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long integers
    });
    payload_.shape = checked_shape(source_, extents);
  }

  template <class ParseItem>
  void parse_items(std::string_view closing, const ParseItem& parse_item) {
    while (!accept(closing)) {
      parse_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view parse_string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t length = rest_.find(quote);
    if (quote == '\0' || length == std::string_view::npos) refuse_syntax("a string");
    return std::exchange(rest_, rest_.substr(length + 1)).substr(0, length);
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(excerpt(token));
  }

  [[noreturn]] void refuse_syntax(std::string_view wanted) const {
    source_.refuse("its npy header is damaged: expected {} at {}", wanted, excerpt(rest_));
  }

  const Source& source_;
  std::string_view rest_;
  Payload payload_;
};

}  // namespace

NDArray read_npy(Source& source) {
  const std::string start = source.read_string(8, "the npy header");
  if (!start.starts_with(npy_magic)) source.refuse("it does not start as an npy file does");
  const unsigned major = static_cast<unsigned char>(start[6]);
  const unsigned minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0) {
    source.refuse("npy version {}.{} is not supported: 1.0, 2.0 and 3.0 are", major, minor);
  }
  const std::uint64_t length = source.read_little_endian(major == 1 ? 2 : 4, "the npy header");
  if (length > max_header_bytes) {
    source.refuse("its npy header claims {} bytes, and the limit is {}", length, max_header_bytes);
  }
  const std::string header =
      source.read_string(static_cast<std::int64_t>(length), "the npy header");
  NDArray a = read_payload(source, HeaderParser(source, header).parse());
  source.expect_end();
  return a;
}

NpyContent npy_content(std::string_view label, const NDArray& a) {
  if (a.dtype() == bf16) {
    fail<DTypeError>("{}: NumPy's formats have no bf16; use .safetensors or astype(f32)", label);
  }
  const bool is_fortran = !a.is_contiguous() && a.is_contiguous(Order::f);
  const std::string extents = to_string(a.shape());
  std::string dictionary = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
      itemsize(a.dtype()) == 1 ? '|' : '<', type_code(a.dtype()), is_fortran ? "True" : "False",
      extents.substr(1, extents.size() - 2), a.rank() == 1 ? "," : "");

  // Padding puts the elements on a 64-byte boundary, where they can be mapped.
  constexpr std::size_t alignment = 64;
  const std::size_t preamble = npy_magic.size() + 4;
  dictionary.append(alignment - 1 - (preamble + dictionary.size()) % alignment, ' ');
  dictionary += '\n';

  std::string header(npy_magic);
  header +=
      {1, 0, static_cast<char>(dictionary.size()), static_cast<char>(dictionary.size() >> 8U)};
  return {header + dictionary, is_fortran ? a.t() : a};
}

}  // namespace nd::io
