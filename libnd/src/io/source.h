#pragma once

#include <fmt/format.h>
#include <nd/kernel/fail.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/strings.h"

// Where the readers get their bytes: part of a file, a gzip stream or a member of an archive.

namespace nd::io {

/// The most bytes that one byte of a deflate stream can stand for.
inline constexpr std::int64_t max_deflate_ratio = 1032;

/// Bytes of a file that stay mapped into memory for as long as this points to them.
using MappedBytes = std::shared_ptr<const std::byte>;

/// Bytes that are read once, in order.
class Source {
 public:
  /// `label` starts every message, as in "load: 'a.npy'".
  explicit Source(std::string label) : label_(std::move(label)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Reads `count` bytes, or fewer at the end, and returns how many.
  virtual std::int64_t read_up_to(void* destination, std::int64_t count) = 0;
  /// A bound on the bytes that are left, known without reading them.
  [[nodiscard]] virtual std::int64_t most_left() const = 0;
  /// The next `count` bytes in place, if they are mapped and so aligned; otherwise nothing is read.
  virtual MappedBytes take_mapped(std::int64_t /*count*/, std::int64_t /*alignment*/) { return {}; }

  /// Refuses the file unless it can still hold `count` bytes of `what`.
  void require(std::int64_t count, std::string_view what) const;
  /// Reads exactly `count` bytes of `what`.
  void read(void* destination, std::int64_t count, std::string_view what);
  /// The next `count` bytes, which are `what`.
  std::string read_string(std::int64_t count, std::string_view what);
  /// An unsigned little-endian integer of `bytes` bytes.
  std::uint64_t read_little_endian(int bytes, std::string_view what);
  /// Refuses the file unless it ends here. For compressed data this also tests the checksum.
  void expect_end();

  [[nodiscard]] const std::string& label() const { return label_; }

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<const Values&...> format,
                           const Values&... values) const {
    fail<IoError>("{}: {}", label_, fmt::format(format, values...));
  }

 private:
  std::string label_;
};

/// An open file. A pipe is first drained into an unnamed temporary file, so that it has a size.
class InputFile final : public Source {
 public:
  InputFile(std::string_view op, const std::string& path);

  std::int64_t read_up_to(void* destination, std::int64_t count) override;
  [[nodiscard]] std::int64_t most_left() const override { return size_ - position_; }
  MappedBytes take_mapped(std::int64_t count, std::int64_t alignment) override;

  /// Maps the file, so that `take_mapped` can answer.
  void map();
  /// Makes the next read start at the first byte.
  void rewind() { position_ = 0; }
  /// A new descriptor at the first byte, for a library that will close it.
  [[nodiscard]] int duplicate() const;
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  struct Descriptor {
    int number = -1;
    ~Descriptor();
  };

  void drain_pipe();
  void read_at(std::int64_t offset, std::byte* destination, std::int64_t count) const;

  Descriptor descriptor_;
  std::int64_t size_ = 0;
  std::int64_t position_ = 0;
  MappedBytes mapping_;
};

/// The decompressed content of a gzip file.
std::unique_ptr<Source> open_gzip(const InputFile& file);

}  // namespace nd::io
