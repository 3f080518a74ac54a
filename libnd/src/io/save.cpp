#include <nd/io.h>

#include "io/formats.h"
#include "io/payload.h"

namespace nd {
namespace {

bool holds_names(const io::Extension& extension) {
  return !extension.is_gzip && (extension.name == "npz" || extension.name == "safetensors");
}

void write_named(io::OutputFile& file, const io::Extension& extension, const ArrayMap& arrays,
                 const SaveOptions& options) {
  if (extension.name == "npz") return io::write_npz(file, arrays, options.compress);
  io::write_safetensors(file, arrays, options.metadata);
}

char delimiter_for(const io::Extension& extension) { return extension.name == "tsv" ? '\t' : ','; }

}  // namespace

void save(const std::string& path, const NDArray& a) {
  const io::Extension extension = io::extension_of(path);
  const std::string& format = extension.name;
  if (!holds_names(extension) && format != "npy" && format != "idx" && format != "csv" &&
      format != "tsv") {
    fail<IoError>(
        "save: '{}': the name must end in .npy, .idx, .csv or .tsv, optionally followed by .gz; or "
        "in .npz or .safetensors",
        path);
  }
  io::OutputFile file("save", path, extension.is_gzip);
  if (holds_names(extension)) {
    write_named(file, extension, {{"arr_0", a}}, {});
  } else if (format == "npy") {
    const io::NpyContent content = io::npy_content(file.label(), a);
    file.write(content.header);
    io::write_payload(file, content.rows);
  } else if (format == "idx") {
    io::write_idx(file, a);
  } else {
    io::write_csv(file, a, {}, delimiter_for(extension));
  }
  file.commit();
}

void save_all(const std::string& path, const ArrayMap& arrays, const SaveOptions& options) {
  const io::Extension extension = io::extension_of(path);
  if (!holds_names(extension)) {
    fail<IoError>("save_all: '{}': the name must end in .npz or .safetensors", path);
  }
  const bool is_npz = extension.name == "npz";
  if (is_npz && !options.metadata.empty()) fail("save_all: '{}': npz files have no metadata", path);
  if (!is_npz && options.compress) fail("save_all: '{}': safetensors has no compression", path);
  io::OutputFile file("save_all", path);
  write_named(file, extension, arrays, options);
  file.commit();
}

void save_csv(const std::string& path, const NDArray& values,
              const std::vector<std::string>& names) {
  const io::Extension extension = io::extension_of(path);
  io::OutputFile file("save_csv", path, extension.is_gzip);
  io::write_csv(file, values, names, delimiter_for(extension));
  file.commit();
}

void write_file(const std::string& path, std::string_view bytes) {
  io::OutputFile file("write_file", path);
  file.write(bytes);
  file.commit();
}

}  // namespace nd
