#pragma once

#include <nd/io.h>

#include "io/output.h"
#include "io/source.h"

// The reader and the writer of each format.

namespace nd::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// What an npy file holds: its header, then the elements of `rows` in row-major order.
struct NpyContent {
  std::string header;
  NDArray rows;
};

NDArray read_npy(Source& source);
NpyContent npy_content(std::string_view label, const NDArray& a);

NDArray read_idx(Source& source);
void write_idx(OutputFile& file, const NDArray& a);

ArrayMap read_npz(const InputFile& file);
void write_npz(OutputFile& file, const ArrayMap& arrays, bool compress);

ArrayMap read_safetensors(Source& source);
Metadata read_safetensors_metadata(Source& source);
void write_safetensors(OutputFile& file, const ArrayMap& arrays, const Metadata& metadata);

/// `expected_bytes` is a first guess at the length of the text.
Table read_csv(Source& source, std::int64_t expected_bytes, const CsvOptions& options);
void write_csv(OutputFile& file, const NDArray& values, const std::vector<std::string>& names,
               char delimiter);

}  // namespace nd::io
