// npy, IDX, npz and safetensors: any file gives arrays or an IoError, and mapping changes nothing.

#include "support.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using nd::fuzz::require;
  const std::string path = nd::fuzz::as_file(data, size);
  nd::NDArray read;
  try {
    read = nd::load(path);
  } catch (const nd::IoError& error) {
    require(std::string_view(error.what()).find(path) != std::string_view::npos);
    return 0;
  }
  const nd::NDArray mapped = nd::load(path, {.mmap = true});
  require(mapped.shape() == read.shape() && mapped.dtype() == read.dtype());
  require(read.size() == 0 || std::memcmp(mapped.raw_data(), read.raw_data(),
                                          read.size() * itemsize(read.dtype())) == 0);
  return 0;
}
