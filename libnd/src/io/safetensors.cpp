#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "io/formats.h"
#include "io/payload.h"

namespace nd::io {
namespace {

using Json = nlohmann::json;
using Numbers = std::vector<std::uint64_t>;

constexpr std::uint64_t max_header_bytes = 100'000'000;  // the format's own limit
constexpr std::string_view metadata_key = "__metadata__";

// In the order of DType.
constexpr std::array<std::string_view, all_dtypes.size()> type_names{
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};

std::string_view type_name(DType dtype) { return type_names[static_cast<std::size_t>(dtype)]; }

struct Entry {
  std::optional<std::string> dtype;
  std::optional<Numbers> shape;
  std::optional<Numbers> offsets;
};

struct Header {
  std::map<std::string, Entry> entries;
  std::optional<Metadata> metadata;
};

// Takes the header as a stream of events. A parsed document would hide repeated keys, and would
// have to be built, however deeply nested, before it could be refused.
class HeaderReader {
 public:
  HeaderReader(const Source& source, Header& header) : source_(source), header_(header) {}

  bool start_object(std::size_t /*size*/) {
    if (place_ == Place::outside) return move_to(Place::top);
    if (place_ != Place::top) return unexpected();
    if (name_ == metadata_key) {
      start(header_.metadata);
      return move_to(Place::metadata);
    }
    const auto [position, is_new] = header_.entries.try_emplace(name_);
    if (!is_new) repeated(name_);
    entry_ = &position->second;
    return move_to(Place::entry);
  }
  bool end_object() { return move_to(place_ == Place::top ? Place::outside : Place::top); }

  bool key(const std::string& text) {
    if (place_ == Place::top) name_ = text;
    key_ = text;
    return true;
  }

  bool string(const std::string& text) {
    if (place_ == Place::metadata) {
      if (!header_.metadata->emplace(key_, text).second) repeated(key_);
      return true;
    }
    if (place_ != Place::entry || key_ != "dtype") return unexpected();
    start(entry_->dtype) = text;
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (place_ != Place::entry || (key_ != "shape" && key_ != "data_offsets")) return unexpected();
    list_ = &start(key_ == "shape" ? entry_->shape : entry_->offsets);
    return move_to(Place::list);
  }
  bool end_array() { return move_to(Place::entry); }

  bool number_unsigned(std::uint64_t number) {
    if (place_ != Place::list) return unexpected();
    if (list_->size() <= max_rank) list_->push_back(number);  // one too many is enough to refuse
    return true;
  }

  bool null() { return (place_ == Place::top && name_ == metadata_key) || unexpected(); }
  bool boolean(bool /*value*/) { return unexpected(); }
  bool number_integer(std::int64_t /*negative*/) { return unexpected(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return unexpected(); }
  bool binary(const Json::binary_t& /*bytes*/) { return unexpected(); }

  bool parse_error(std::size_t offset, const std::string& /*token*/,
                   const std::exception& /*why*/) {
    source_.refuse("its safetensors header is not valid JSON, at byte {}", offset);
  }

 private:
  enum class Place : std::uint8_t { outside, top, metadata, entry, list };

  bool move_to(Place place) {
    place_ = place;
    return true;
  }

  template <class T>
  T& start(std::optional<T>& field) const {
    if (field) repeated(key_);
    return field.emplace();
  }

  [[noreturn]] void repeated(const std::string& key) const {
    source_.refuse("its safetensors header has the key {} twice", excerpt(key));
  }

  [[noreturn]] bool unexpected() const {
    source_.refuse("its safetensors header has an unexpected value for {} of {}", excerpt(key_),
                   excerpt(name_));
  }

  const Source& source_;
  Header& header_;
  Place place_ = Place::outside;
  std::string name_;
  std::string key_;
  Entry* entry_ = nullptr;
  Numbers* list_ = nullptr;
};

Header read_header(Source& source) {
  const std::uint64_t length = source.read_little_endian(8, "the safetensors header");
  if (length > max_header_bytes) {
    source.refuse("it is not a safetensors file: its header claims {} bytes, and the limit is {}",
                  length, max_header_bytes);
  }
  const std::string text =
      source.read_string(static_cast<std::int64_t>(length), "the safetensors header");
  Header header;
  HeaderReader reader(source, header);
  Json::sax_parse(text, &reader);
  return header;
}

struct Tensor {
  const std::string* name;
  Payload payload;
  std::uint64_t begin;
  std::uint64_t end;
};

Tensor check_entry(const Source& source, const std::string& name, const Entry& entry) {
  if (!entry.dtype || !entry.shape || !entry.offsets || entry.offsets->size() != 2) {
    source.refuse("{} needs a dtype, a shape and two data_offsets", excerpt(name));
  }
  const auto* dtype = std::ranges::find(all_dtypes, *entry.dtype, type_name);
  if (dtype == all_dtypes.end()) {
    source.refuse("the dtype {} of {} is not supported", excerpt(*entry.dtype), excerpt(name));
  }
  const Shape shape = checked_shape(source, *entry.shape);
  const std::uint64_t begin = entry.offsets->front(), end = entry.offsets->back();
  const auto bytes = static_cast<std::uint64_t>(element_count(shape) * itemsize(*dtype));
  if (end < begin || end - begin != bytes) {
    source.refuse("{} is {} of shape {}, which takes {} bytes, but its offsets are {} to {}",
                  excerpt(name), *dtype, shape, bytes, begin, end);
  }
  return {&name, {.dtype = *dtype, .shape = shape}, begin, end};
}

// The tensors in the order of their data, which they must cover exactly.
std::vector<Tensor> check_layout(const Source& source, const Header& header) {
  std::vector<Tensor> tensors;
  for (const auto& [name, entry] : header.entries)
    tensors.push_back(check_entry(source, name, entry));
  std::ranges::sort(tensors, {}, [](const Tensor& t) { return std::pair(t.begin, t.end); });
  std::uint64_t covered = 0;
  for (const Tensor& tensor : tensors) {
    if (tensor.begin != covered) {
      source.refuse("{} starts at byte {}, not {}: arrays may neither overlap nor leave gaps",
                    excerpt(*tensor.name), tensor.begin, covered);
    }
    covered = tensor.end;
    source.require(static_cast<std::int64_t>(covered), "its data");
  }
  return tensors;
}

}  // namespace

ArrayMap read_safetensors(Source& source) {
  const Header header = read_header(source);
  ArrayMap arrays;
  for (const Tensor& tensor : check_layout(source, header)) {
    arrays.emplace(*tensor.name, read_payload(source, tensor.payload));
  }
  source.expect_end();
  return arrays;
}

Metadata read_safetensors_metadata(Source& source) {
  return read_header(source).metadata.value_or(Metadata());
}

void write_safetensors(OutputFile& file, const ArrayMap& arrays, const Metadata& metadata) {
  const auto quote = [&](const std::string& text) {
    try {
      return Json(text).dump();
    } catch (const Json::type_error&) {
      fail("{}: names and metadata must be UTF-8, and {} is not", file.label(), excerpt(text));
    }
  };
  std::string header = "{";
  const auto add = [&](const std::string& key, const std::string& value) {
    header += fmt::format("{}{}:{}", header.back() == '{' ? "" : ",", quote(key), value);
  };
  if (!metadata.empty()) {
    add(std::string(metadata_key), "{");
    for (const auto& [key, value] : metadata) add(key, quote(value));
    header += '}';
  }

  // Wide types go first, so that every array is aligned and can be mapped.
  std::vector<const NDArray*> order;
  std::int64_t offset = 0;
  for (const int width : {8, 4, 2, 1}) {
    for (const auto& [name, a] : arrays) {
      if (itemsize(a.dtype()) != width) continue;
      if (name == metadata_key) fail("{}: no array may be named {}", file.label(), metadata_key);
      const std::int64_t end = offset + a.size() * width;
      add(name, fmt::format(R"({{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                            type_name(a.dtype()), a.shape(), offset, end));
      order.push_back(&a);
      offset = end;
    }
  }
  header += '}';
  header.append(-header.size() % 8, ' ');
  const std::uint64_t length = header.size();
  if (length > max_header_bytes) {
    fail("{}: the header takes {} bytes, and the limit is {}", file.label(), length,
         max_header_bytes);
  }

  file.write({reinterpret_cast<const char*>(&length), sizeof(length)});
  file.write(header);
  for (const NDArray* a : order) write_payload(file, *a);
}

}  // namespace nd::io
