#include "archive.h"

#include <nd/kernel/fail.h>
#include <zlib.h>

namespace nd::trainer {
namespace {

constexpr std::string_view format_version = "1";

// safetensors has no checksum of its own, so a flipped bit would load as a different weight.
std::string checksum(const Archive& archive) {
  uLong crc = 0;
  const auto add = [&](std::string_view bytes) {
    if (!bytes.empty())
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  for (const auto& [key, value] : archive.metadata) {
    if (key != "crc32") add(key + '=' + value);
  }
  for (const auto& [name, array] : archive.arrays) {
    add(fmt::format("{} {} {}", name, array.dtype(), array.shape()));
    const NDArray dense = array.contiguous();
    add({static_cast<const char*>(dense.raw_data()),
         static_cast<std::size_t>(dense.size() * itemsize(dense.dtype()))});
  }
  return fmt::format("{:08x}", crc);
}

}  // namespace

void save_archive(const std::string& path, std::string_view kind, Archive archive) {
  archive.metadata["nd_train"] = kind;
  archive.metadata["format_version"] = format_version;
  archive.metadata["crc32"] = checksum(archive);
  save_all(path, archive.arrays, {.metadata = archive.metadata});
}

Archive load_archive(const std::string& path) {
  Archive archive{.metadata = load_metadata(path)};
  if (!archive.metadata.contains("nd_train")) fail<IoError>("nd-train did not write '{}'", path);
  if (const std::string& version = archive.metadata["format_version"]; version != format_version) {
    fail<IoError>("'{}' has format version '{}', and this nd-train reads {}", path, version,
                  format_version);
  }
  archive.arrays = load_all(path);
  if (archive.metadata["crc32"] != checksum(archive))
    fail<IoError>("'{}' is damaged: its checksum does not match", path);
  return archive;
}

const NDArray& entry(const ArrayMap& arrays, const std::string& name) {
  const auto found = arrays.find(name);
  if (found == arrays.end()) fail<IoError>("the saved file lacks the array '{}'", name);
  return found->second;
}

void add_section(ArrayMap& arrays, const std::string& prefix, const ArrayMap& part) {
  for (const auto& [name, array] : part) arrays[prefix + name] = array;
}

ArrayMap section(const ArrayMap& arrays, std::string_view prefix) {
  ArrayMap part;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = array;
  }
  return part;
}

}  // namespace nd::trainer
