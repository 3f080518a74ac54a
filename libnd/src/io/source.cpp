#include "io/source.h"

#include <fcntl.h>
#include <nd/kernel/parallel.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>
#include <vector>

namespace nd::io {
namespace {

class GzipSource final : public Source {
 public:
  explicit GzipSource(const InputFile& file)
      : Source(file.label()), most_left_(file.size() * max_deflate_ratio) {
    const int descriptor = file.duplicate();
    stream_ = gzdopen(descriptor, "rb");
    if (stream_ == nullptr) {
      ::close(descriptor);
      fail<MemoryError>("{}: no memory to decompress it", label());
    }
    gzbuffer(stream_, 128U << 10U);
  }
  ~GzipSource() override { gzclose(stream_); }

  std::int64_t read_up_to(void* destination, std::int64_t count) override {
    const auto got = static_cast<std::int64_t>(gzfread(destination, 1, count, stream_));
    int status = Z_OK;
    gzerror(stream_, &status);
    if (status == Z_ERRNO) refuse("cannot read it: {}", system_message(errno));
    if (status == Z_BUF_ERROR) refuse("the file is cut off: its gzip stream has no end");
    if (status != Z_OK) refuse("its gzip stream is damaged");
    most_left_ -= got;
    return got;
  }

  [[nodiscard]] std::int64_t most_left() const override { return most_left_; }

 private:
  gzFile stream_;
  std::int64_t most_left_;
};

}  // namespace

void Source::require(std::int64_t count, std::string_view what) const {
  if (count <= most_left()) return;
  refuse("the file is cut off or damaged: {} needs {} bytes, and at most {} are left", what, count,
         most_left());
}

void Source::read(void* destination, std::int64_t count, std::string_view what) {
  const std::int64_t got = count == 0 ? 0 : read_up_to(destination, count);
  if (got < count)
    refuse("the file is cut off: {} needs {} bytes, and {} are left", what, count, got);
}

std::string Source::read_string(std::int64_t count, std::string_view what) {
  require(count, what);
  std::string bytes(count, '\0');
  read(bytes.data(), count, what);
  return bytes;
}

std::uint64_t Source::read_little_endian(int bytes, std::string_view what) {
  std::uint64_t value = 0;
  read(&value, bytes, what);
  return value;
}

void Source::expect_end() {
  char extra = 0;
  if (read_up_to(&extra, 1) != 0) refuse("it holds more data than its header describes");
}

InputFile::Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

InputFile::InputFile(std::string_view op, const std::string& path)
    : Source(fmt::format("{}: '{}'", op, path)) {
  descriptor_.number = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status = {};
  if (descriptor_.number < 0 || ::fstat(descriptor_.number, &status) != 0) {
    refuse("cannot open it: {}", system_message(errno));
  }
  if (S_ISREG(status.st_mode)) {
    size_ = status.st_size;
  } else if (S_ISFIFO(status.st_mode)) {
    drain_pipe();
  } else {
    refuse("it is a {}, not a file", S_ISDIR(status.st_mode) ? "folder" : "device");
  }
}

void InputFile::drain_pipe() {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> copy(std::tmpfile());
  const auto check = [&](bool succeeded) {
    if (!succeeded) refuse("cannot copy the pipe to a temporary file: {}", system_message(errno));
  };
  check(copy != nullptr);
  std::vector<char> block(1 << 16);
  while (const ssize_t got = ::read(descriptor_.number, block.data(), block.size())) {
    if (got < 0 && errno == EINTR) continue;
    check(got > 0 && std::fwrite(block.data(), got, 1, copy.get()) == 1);
    size_ += got;
  }
  check(std::fflush(copy.get()) == 0);
  ::close(std::exchange(descriptor_.number, ::fcntl(fileno(copy.get()), F_DUPFD_CLOEXEC, 0)));
  check(descriptor_.number >= 0);
}

void InputFile::read_at(std::int64_t offset, std::byte* destination, std::int64_t count) const {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t got =
        ::pread(descriptor_.number, destination + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) refuse("cannot read it: {}", system_message(errno));
    if (got == 0) refuse("the file was cut off while it was being read");
    done += got;
  }
}

std::int64_t InputFile::read_up_to(void* destination, std::int64_t count) {
  count = std::min(count, most_left());
  // A cached file is read at the speed of one core's copying, so threads share the work.
  constexpr std::int64_t block = 512 << 10;
  kernel::parallel_for(kernel::ceil_div(count, block), kernel::work_per_thread,
                       [&](std::int64_t first, std::int64_t last) {
                         const std::int64_t begin = first * block;
                         read_at(position_ + begin, static_cast<std::byte*>(destination) + begin,
                                 std::min(last * block, count) - begin);
                       });
  position_ += count;
  return count;
}

void InputFile::map() {
  if (size_ == 0) return;
  void* const address = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_.number, 0);
  if (address == MAP_FAILED) refuse("cannot map it: {}", system_message(errno));
  mapping_.reset(static_cast<const std::byte*>(address),
                 [address, length = size_](const std::byte*) { ::munmap(address, length); });
}

MappedBytes InputFile::take_mapped(std::int64_t count, std::int64_t alignment) {
  if (mapping_ == nullptr || position_ % alignment != 0) return {};
  const std::int64_t offset = std::exchange(position_, position_ + count);
  return {mapping_, mapping_.get() + offset};
}

int InputFile::duplicate() const {
  const int copy = ::fcntl(descriptor_.number, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) refuse("cannot open it: {}", system_message(errno));
  ::lseek(copy, 0, SEEK_SET);
  return copy;
}

std::unique_ptr<Source> open_gzip(const InputFile& file) {
  return std::make_unique<GzipSource>(file);
}

}  // namespace nd::io
