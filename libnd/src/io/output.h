#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

struct gzFile_s;

namespace nd::io {

/// What the end of a path says about the file, whatever its letter case.
struct Extension {
  std::string name;  ///< "npy" for both "a.npy" and "a.npy.gz".
  bool is_gzip = false;
};

Extension extension_of(std::string_view path);

/// A file that takes the place of `path` when it is committed, and vanishes otherwise.
class OutputFile {
 public:
  OutputFile(std::string_view op, const std::string& path, bool gzip = false);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { discard(); }

  void write(std::string_view bytes);
  /// Syncs the file and renames it.
  void commit();

  /// The stream, for a writer that must seek.
  [[nodiscard]] std::FILE* stream() const { return stream_; }
  /// What starts every message, as in "save: 'a.npy'".
  [[nodiscard]] const std::string& label() const { return label_; }

 private:
  void open(const std::string& path, bool gzip);
  int create_temporary(unsigned permissions);
  void check(bool succeeded) const;
  void discard() noexcept;

  std::string label_;
  std::string destination_;
  std::string temporary_;  // empty if the destination is written in place
  std::FILE* stream_ = nullptr;
  gzFile_s* gzip_ = nullptr;
};

}  // namespace nd::io
