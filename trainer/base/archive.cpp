#include "base/archive.h"

#include <nd/kernel/fail.h>
#include <nd/kernel/saved.h>

#include "base/checksum.h"

namespace nd::trainer {
namespace {

constexpr std::string_view format_version = "1";

// safetensors has no checksum of its own, so a flipped bit would load as a different weight.
std::string checksum(const Archive& archive) {
  Checksum sum;
  for (const auto& [key, value] : archive.metadata) {
    if (key != "crc32") sum.add(key + '=' + value);
  }
  for (const auto& [name, array] : archive.arrays) {
    sum.add(name);
    sum.add(array);
  }
  return fmt::format("{:08x}", sum.value());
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

NDArray entry(const ArrayMap& arrays, const std::string& name) {
  return kernel::saved_array("the saved file", arrays, name);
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
