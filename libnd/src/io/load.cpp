#include <nd/io.h>

#include "io/formats.h"

namespace nd {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view gzip_magic = "\x1F\x8B\x08";

enum class Format : std::uint8_t { npy, npz, safetensors, idx, csv };

std::string first_bytes(io::Source& source) {
  std::string head(9, '\0');
  head.resize(source.read_up_to(head.data(), std::ssize(head)));
  return head;
}

// safetensors has no magic number, and the length that opens it can look like that of any format.
bool is_safetensors(std::string_view head) { return head.find("\0\0\0\0{"sv) == 4; }

Format identify(const io::Source& source, std::string_view head, const std::string& path) {
  if (head.empty()) source.refuse("the file is empty");
  if (gzip_magic.starts_with(head)) source.refuse("the file is cut off inside its gzip header");
  if (is_safetensors(head)) return Format::safetensors;
  if (head.starts_with(io::npy_magic)) return Format::npy;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return Format::npz;
  if (head.starts_with("\0\0"sv)) return Format::idx;
  if (head >= "\x80\2" && head < "\x80\6") {
    source.refuse("it is a pickle, which is never loaded; save it as npy, npz or safetensors");
  }
  // The reader of the format that the name promises can best say what is wrong.
  const std::string extension = io::extension_of(path).name;
  if (extension == "npy") return Format::npy;
  if (extension == "npz") return Format::npz;
  if (extension == "safetensors") return Format::safetensors;
  if (extension == "idx") return Format::idx;
  return Format::csv;
}

// A file of known format, decompressed if it is gzipped.
class Content {
 public:
  Content(std::string_view op, const std::string& path, LoadOptions options = {})
      : file_(op, path) {
    std::string head = first_bytes(file_);
    file_.rewind();
    if (head.starts_with(gzip_magic) && !is_safetensors(head)) {
      head = first_bytes(*io::open_gzip(file_));
      gzip_ = io::open_gzip(file_);
    } else if (options.mmap) {
      file_.map();
    }
    format_ = identify(file_, head, path);
    if (format_ == Format::npz && gzip_)
      file_.refuse("it is a gzipped zip archive; gunzip it first");
  }

  [[nodiscard]] Format format() const { return format_; }
  io::Source& source() { return gzip_ ? *gzip_ : file_; }

  Table table(const CsvOptions& options) {
    if (format_ != Format::csv)
      file_.refuse("it is not text; load and load_all read binary formats");
    return io::read_csv(source(), file_.size(), options);
  }

  ArrayMap named_arrays() {
    if (format_ == Format::npz) return io::read_npz(file_);
    if (format_ == Format::safetensors) return io::read_safetensors(source());
    file_.refuse("it is not an npz or safetensors file; load reads a file of one array");
  }

 private:
  io::InputFile file_;
  std::unique_ptr<io::Source> gzip_;
  Format format_;
};

}  // namespace

NDArray load(const std::string& path, LoadOptions options) {
  Content content("load", path, options);
  if (content.format() == Format::npy) return io::read_npy(content.source());
  if (content.format() == Format::idx) return io::read_idx(content.source());
  if (content.format() == Format::csv) {
    // Any line of words passes for a header, such as the "Not Found" of a failed download.
    const NDArray values = content.table({}).values;
    if (values.size() == 0) content.source().refuse("it is text without a row of numbers");
    return values;
  }
  const ArrayMap arrays = content.named_arrays();
  if (arrays.size() != 1) {
    content.source().refuse("it holds {} arrays, not one; use load_all", arrays.size());
  }
  return arrays.begin()->second;
}

ArrayMap load_all(const std::string& path, LoadOptions options) {
  return Content("load_all", path, options).named_arrays();
}

Metadata load_metadata(const std::string& path) {
  Content content("load_metadata", path);
  if (content.format() != Format::safetensors)
    content.source().refuse("it is not a safetensors file");
  return io::read_safetensors_metadata(content.source());
}

Table load_csv(const std::string& path, const CsvOptions& options) {
  return Content("load_csv", path).table(options);
}

}  // namespace nd
