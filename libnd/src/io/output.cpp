#include "io/output.h"

#include <fcntl.h>
#include <nd/kernel/fail.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <utility>

#include "io/strings.h"

namespace nd::io {
namespace {

// With its final slash; empty for a bare name.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Renaming onto a symbolic link would replace the link and leave its target as it was.
std::string follow_links(std::string path) {
  constexpr int most_links = 40;
  std::string target(PATH_MAX, '\0');
  for (int i = 0; i < most_links; ++i) {
    const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) break;
    path = (target[0] == '/' ? "" : folder_of(path)) + target.substr(0, length);
  }
  return path;
}

// Makes the rename last. The new file is already in place, so a failure here is not reported.
void sync_folder(const std::string& folder) {
  const int descriptor = ::open((folder + ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

}  // namespace

Extension extension_of(std::string_view path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  const bool is_gzip = name.ends_with(".gz");
  if (is_gzip) name.resize(name.size() - 3);
  const std::size_t dot = name.rfind('.');
  return {dot == std::string::npos ? "" : name.substr(dot + 1), is_gzip};
}

OutputFile::OutputFile(std::string_view op, const std::string& path, bool gzip)
    : label_(fmt::format("{}: '{}'", op, path)) {
  try {
    open(path, gzip);
  } catch (...) {
    discard();
    throw;
  }
}

void OutputFile::open(const std::string& path, bool gzip) {
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  check(exists ? ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0 : errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode)) {
    stream_ = std::fopen(path.c_str(), "wbe");
  } else {
    destination_ = follow_links(path);
    const int descriptor = create_temporary(exists ? 0600 : 0666);
    if (exists) {
      // Only a privileged user may hand a file to another owner, but any may keep their own group.
      [[maybe_unused]] const bool kept = ::fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                                         ::fchown(descriptor, -1, old.st_gid) == 0;
      ::fchmod(descriptor, old.st_mode & 0777U);
    }
    stream_ = ::fdopen(descriptor, "wb");
    if (stream_ == nullptr) ::close(descriptor);
  }
  check(stream_ != nullptr);
  if (gzip) {
    gzip_ = gzdopen(::fcntl(fileno(stream_), F_DUPFD_CLOEXEC, 0), "wb");
    check(gzip_ != nullptr);
  }
}

int OutputFile::create_temporary(unsigned permissions) {
  static std::atomic<std::uint64_t> counter;
  for (;;) {
    const std::string path =
        fmt::format("{}.nd-{}-{}.tmp", folder_of(destination_), ::getpid(), counter++);
    const int descriptor =
        ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (descriptor >= 0) {
      temporary_ = path;
      return descriptor;
    }
    check(errno == EEXIST);
  }
}

void OutputFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  check(bytes.size() == (gzip_ != nullptr ? gzfwrite(bytes.data(), 1, bytes.size(), gzip_)
                                          : std::fwrite(bytes.data(), 1, bytes.size(), stream_)));
}

void OutputFile::commit() {
  if (gzip_ != nullptr) check(gzclose(std::exchange(gzip_, nullptr)) == Z_OK);
  check(std::fflush(stream_) == 0);
  check(temporary_.empty() || ::fsync(fileno(stream_)) == 0);
  check(std::fclose(std::exchange(stream_, nullptr)) == 0);
  if (temporary_.empty()) return;
  check(std::rename(temporary_.c_str(), destination_.c_str()) == 0);
  temporary_.clear();
  sync_folder(folder_of(destination_));
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) fail<IoError>("{}: cannot write it: {}", label_, system_message(errno));
}

void OutputFile::discard() noexcept {
  if (gzip_ != nullptr) gzclose(gzip_);
  if (stream_ != nullptr) std::fclose(stream_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

}  // namespace nd::io
