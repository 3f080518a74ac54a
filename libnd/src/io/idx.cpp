#include <algorithm>

#include "io/formats.h"
#include "io/payload.h"

namespace nd::io {
namespace {

struct IdxType {
  char code;
  DType dtype;
};

constexpr std::array<IdxType, 6> idx_types{
    {{0x08, u8}, {0x09, i8}, {0x0B, i16}, {0x0C, i32}, {0x0D, f32}, {0x0E, f64}}};

}  // namespace

NDArray read_idx(Source& source) {
  const std::string magic = source.read_string(4, "the IDX header");
  const auto* type = std::ranges::find(idx_types, magic[2], &IdxType::code);
  if (magic[0] != 0 || magic[1] != 0 || type == idx_types.end()) {
    source.refuse("it does not start as an IDX file does, with two zero bytes and a known type");
  }
  std::vector<std::uint64_t> extents(static_cast<unsigned char>(magic[3]));
  for (std::uint64_t& extent : extents) {
    extent = __builtin_bswap32(source.read_little_endian(4, "the IDX header"));
  }
  NDArray a = read_payload(source, {.dtype = type->dtype,
                                    .shape = checked_shape(source, extents),
                                    .byte_order = std::endian::big});
  source.expect_end();
  return a;
}

void write_idx(OutputFile& file, const NDArray& a) {
  const auto* type = std::ranges::find(idx_types, a.dtype(), &IdxType::dtype);
  if (type == idx_types.end()) {
    fail<DTypeError>("{}: IDX holds u8, i8, i16, i32, f32 or f64, not {}", file.label(), a.dtype());
  }
  std::string header{0, 0, type->code, static_cast<char>(a.rank())};
  for (const std::int64_t extent : a.shape()) {
    if (extent > UINT32_MAX) {
      fail<ShapeError>("{}: IDX extents have 32 bits, too few for {}", file.label(), a.shape());
    }
    for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(extent >> shift);
  }
  file.write(header);
  write_payload(file, a, std::endian::big);
}

}  // namespace nd::io
