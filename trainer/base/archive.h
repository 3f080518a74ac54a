#pragma once

#include <nd/io.h>

namespace nd::trainer {

/// The contents of a model file or a checkpoint.
struct Archive {
  ArrayMap arrays;
  Metadata metadata;
};

/// Writes a safetensors file, adding its kind, the format version and a checksum to the metadata.
void save_archive(const std::string& path, std::string_view kind, Archive archive);

/// Reads such a file. Refuses another version and a wrong checksum.
[[nodiscard]] Archive load_archive(const std::string& path);

/// The array called `name`, which must be there.
[[nodiscard]] NDArray entry(const ArrayMap& arrays, const std::string& name);

/// Adds `part` to `arrays`, with `prefix` before its names.
void add_section(ArrayMap& arrays, const std::string& prefix, const ArrayMap& part);

/// The arrays whose names start with `prefix`, without it.
[[nodiscard]] ArrayMap section(const ArrayMap& arrays, std::string_view prefix);

}  // namespace nd::trainer
