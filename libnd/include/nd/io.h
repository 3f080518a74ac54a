#pragma once

#include <nd/core/array_map.h>
#include <nd/io/csv.h>

#include <map>
#include <string>
#include <string_view>

// Arrays in files: npy, npz, safetensors, IDX and CSV. A std::filesystem::path converts to the
// `path` arguments. A file that cannot be read, understood or written is an IoError that names it.

namespace nd {

/// The strings that a safetensors file carries beside its arrays.
using Metadata = std::map<std::string, std::string>;

/// How `load` and `load_all` read.
struct LoadOptions {
  /// Maps an npy or safetensors file rather than reading it: pages load when first touched, and the
  /// arrays are read-only. The file must not be cut short while they live; replacing it with `save`
  /// is safe. What cannot be used in place (compressed, byte-swapped, misaligned) is read as usual.
  bool mmap = false;
};

/// How `save_all` writes.
struct SaveOptions {
  bool compress = false;   ///< Deflates the members. For npz only.
  Metadata metadata = {};  ///< For safetensors only.
};

/// The array in an npy, IDX or CSV file, or the only one in an npz or safetensors file. The format
/// is told from the content, and npy, IDX and CSV files may be gzipped. CSV is read as by
/// `load_csv`. A damaged file is refused before memory is allocated for what its header claims.
[[nodiscard]] ND_API NDArray load(const std::string& path, LoadOptions options = {});

/// Every array in an npz or safetensors file, by name.
[[nodiscard]] ND_API ArrayMap load_all(const std::string& path, LoadOptions options = {});

/// The metadata of a safetensors file. Only the header is read.
[[nodiscard]] ND_API Metadata load_metadata(const std::string& path);

/// Writes `a`, of any layout, in the format that the extension names: .npy, .idx, .csv or .tsv,
/// each optionally followed by .gz; or .npz or .safetensors, under the name "arr_0". The file is
/// replaced as by `write_file`. Throws DTypeError if the format lacks the dtype.
ND_API void save(const std::string& path, const NDArray& a);

/// Writes `arrays` as .npz or .safetensors, by the extension. The file is replaced as by
/// `write_file`. Throws DTypeError if the format lacks one of the dtypes.
ND_API void save_all(const std::string& path, const ArrayMap& arrays,
                     const SaveOptions& options = {});

/// Replaces the file at `path` with `bytes`: they go to a temporary file beside it, which is synced
/// and renamed, so a failure or a crash leaves the old file whole. An existing file keeps its
/// permissions, a symbolic link is followed, and a device or pipe is written in place.
ND_API void write_file(const std::string& path, std::string_view bytes);

}  // namespace nd
