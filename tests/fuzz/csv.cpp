// CSV: any text, under the options that its length picks, gives a whole table or an IoError.

#include "support.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using nd::fuzz::require;
  static const std::vector<nd::CsvOptions> choices{
      {},
      {.text_columns = {-1}},
      {.columns = {"x", 0, 0}, .text_columns = {0}},
      {.skip_columns = {0}, .dtype = nd::f16, .header = false},
      {.dtype = nd::i8, .delimiter = ' ', .header = true},
      {.dtype = nd::u64, .decimal = ',', .skip_lines = 1},
      {.delimiter = ',', .decimal = ','}};
  try {
    const nd::Table table =
        nd::load_csv(nd::fuzz::as_file(data, size), choices[size % choices.size()]);
    require(table.values.dim(0) == std::ssize(table.lines));
    require(table.names.empty() || table.values.dim(1) == std::ssize(table.names));
    for (const nd::TextColumn& column : table.text)
      require(column.cells.size() == table.lines.size());
  } catch (const nd::IoError&) {
    return 0;
  }
  return 0;
}
