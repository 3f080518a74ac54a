// Loading from files that the system has cached. Each peer writes its own copy of the file.

#include <nd/io.h>
#include <unistd.h>

#include <filesystem>

#include "bench/workload.h"

namespace nd::bench {
namespace {

void time_load(Work& work, const std::string& extension, const NDArray& a) {
  const std::string path = std::filesystem::temp_directory_path() /
                           ("nd-bench-" + std::to_string(getpid()) + "." + extension);
  save(path, a);
  work.bytes(static_cast<double>(std::filesystem::file_size(path)));
  work.time([&] { return load(path); });
  std::filesystem::remove(path);
}

void add_binary(const std::string& extension, std::int64_t count) {
  add(Group::files, "load_" + extension + " " + short_count(count),
      [=](Work& work) { time_load(work, extension, work.input({work.vary(count)})); });
}

void add_csv(const std::string& kind, std::int64_t rows, std::int64_t columns, Values values) {
  add(Group::files, "load_csv " + kind, [=](Work& work) {
    time_load(work, "csv", work.input({work.vary(rows), work.vary(columns)}, values));
  });
}

const Family family("files", [] {
  for (const char* extension : {"npy", "npz", "safetensors"}) {
    add_binary(extension, 1 << 10);
    add_binary(extension, 1 << 22);
  }
  add_csv("17 digits", 10000, 20, {.dtype = f64});
  add_csv("8 digits, narrow", 50000, 3, {.dtype = f32});
  add_csv("pixels", 1000, 784, {0, 256, u8});
  add_csv("small", 150, 4, {.dtype = f32});
});

}  // namespace
}  // namespace nd::bench
