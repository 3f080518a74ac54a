#pragma once

#include <gtest/gtest.h>
#include <nd/io.h>
#include <nd/ops/create.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/expect.h"

namespace nd::test {

/// A test with an empty folder of its own.
class InFolder : public testing::Test {
 protected:
  InFolder() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~InFolder() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  /// Makes a file, without the code under test, and returns its path.
  std::string file(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  [[nodiscard]] std::string content(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
    return bytes.str();
  }

  [[nodiscard]] testing::AssertionResult load_refuses(const std::string& name,
                                                      const std::string& bytes,
                                                      const std::string& words) const {
    return refuses<IoError>([&] { return load(file(name, bytes)); }, words);
  }

 private:
  std::string folder_ = testing::TempDir() + "nd-io-XXXXXX";
};

/// The bytes of some numbers, as they lie in memory.
template <class T>
std::string raw(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

}  // namespace nd::test
