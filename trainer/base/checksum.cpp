#include "base/checksum.h"

#include <nd/kernel/fail.h>
#include <zlib.h>

#include <algorithm>

namespace nd::trainer {

std::int64_t rows_at_once(const NDArray& a) {
  constexpr std::int64_t elements = 1 << 20;
  return std::max<std::int64_t>(elements * a.dim(0) / std::max<std::int64_t>(a.size(), 1), 1);
}

void Checksum::add(std::string_view bytes) {
  if (bytes.empty()) return;
  value_ = crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void Checksum::add(const NDArray& a) {
  add(fmt::format("{} {}", a.dtype(), a.shape()));
  const NDArray rows = a.rank() == 0 ? a.ravel() : a;
  for (std::int64_t first = 0; first < rows.dim(0); first += rows_at_once(rows)) {
    const NDArray piece = rows(range(first, first + rows_at_once(rows))).contiguous();
    add(std::string_view(static_cast<const char*>(piece.raw_data()),
                         piece.size() * itemsize(piece.dtype())));
  }
}

}  // namespace nd::trainer
