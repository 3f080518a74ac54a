#pragma once

#include <nd/core/ndarray.h>

#include "io/source.h"

namespace nd::io {

/// The whole of a text file, without a byte-order mark and with "\n" at its line ends.
struct Text {
  NDArray memory;
  std::string_view characters;
};

/// UTF-16 becomes UTF-8; other bytes stay as they are. Refuses what is not text.
Text read_text(Source& source, std::int64_t expected_bytes);

}  // namespace nd::io
