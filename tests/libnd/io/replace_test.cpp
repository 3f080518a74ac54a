#include <fcntl.h>
#include <nd/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "support/folder.h"

namespace nd::test {
namespace {

namespace fs = std::filesystem;
using Replace = InFolder;

// Makes writes fail past a size, as a full disk does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_F(Replace, AFailedSaveLeavesTheOldFileAndNothingElse) {
  for (const std::string name : {"a.npy", "a.npy.gz", "a.idx", "a.csv", "a.npz", "a.safetensors"}) {
    // The smaller array fits in the stream's buffer, so its write fails only at the flush.
    for (const int count : {10000, 150}) {
      const NDArray a = Random(1).normal({count}, f64);
      file(name, "old");
      const auto save_to_full_disk = [&] {
        const FileSizeLimit limit(1000);
        save(path(name), a);
      };
      EXPECT_TRUE(refuses<IoError>(save_to_full_disk, name + "': cannot write it")) << count;
      EXPECT_EQ(content(name), "old");
      fs::remove(path(name));
      EXPECT_TRUE(fs::is_empty(path("")));
    }
  }
}

TEST_F(Replace, KeepsPermissionsAndLinks) {
  const auto permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(file("target", "old"), permissions);
  fs::create_symlink("target", path("link"));
  write_file(path("link"), "new");
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(content("target"), "new");
  EXPECT_EQ(fs::status(path("target")).permissions(), permissions);
}

TEST_F(Replace, AMissingFolderIsNamed) {
  EXPECT_TRUE(refuses<IoError>([&] { write_file(path("no/a"), ""); }, "no/a': cannot write it"));
}

TEST_F(Replace, PipesAreWrittenAndReadInPlace) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  write_file("/dev/fd/" + std::to_string(ends[1]), "1,2\n");
  close(ends[1]);
  EXPECT_TRUE(holds(load("/dev/fd/" + std::to_string(ends[0])), {1, 2}));
  close(ends[0]);
}

}  // namespace
}  // namespace nd::test
