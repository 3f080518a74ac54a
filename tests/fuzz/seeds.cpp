// Writes the files that fuzzing starts from, into a folder for each format.

#include <nd/io.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>

#include <filesystem>

int main() {
  const auto path = [](const std::string& format, const std::string& suffix = "") {
    static int count = 0;
    std::filesystem::create_directories(format);
    return format + "/seed-" + std::to_string(count++) + "." + format + suffix;
  };
  for (const nd::DType dtype : {nd::u8, nd::i16, nd::f64}) {
    const nd::NDArray a = nd::arange(6).astype(dtype).reshape({2, 3});
    for (const nd::NDArray& view : {a, a.t(), a(0, 0)}) {
      for (const std::string format : {"npy", "idx", "csv"}) {
        nd::save(path(format), view);
        nd::save(path(format, ".gz"), view);
      }
    }
    nd::save_all(path("npz"), {{"a", a}});
    nd::save_all(path("npz"), {{"a", a}, {"b", a > 1}}, {.compress = true});
    nd::save_all(path("safetensors"), {{"a", a}});
    nd::save_all(path("safetensors"), {{"a", a}, {"b", a > 1}}, {.metadata = {{"key", "value"}}});
  }
  for (const char* text :
       {"Title, 2024\n\nx,y,kind\n1.5,-2e3,\"a,\n\"\"b\"\"\"\n,NA,c\n",
        "\uFEFFsep=;\r\nx;y;;\r\n1.234,5;\u22122;;\r\n", "# x y\n 1  inf\n# note\n3 true\n",
        ",0,1\n0,9007199254740993,\"1,000\"\n", "'=x\ty\n1\t2\n"}) {
    nd::write_file(path("csv"), text);
  }
}
