// Every public op, activation, loss, initialiser, scaler, metric and updater has a row in the case
// table.

#include <gtest/gtest.h>
#include <nd/nn/activations.h>
#include <nd/nn/init.h>
#include <nd/nn/losses.h>
#include <nd/updaters/updater.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "validation/table.h"

namespace nd::validation {
namespace {

using Names = std::vector<std::string>;

/// Public functions of the ops' headers that compute no values for a reference to check.
const Names not_ops{"empty", "empty_like", "has_onednn_convolution", "read_only"};

/// "conv2d.backward" and "conv2d_backward" are the same name.
std::string letters_of(const std::string& name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

/// Initialisers share names with ops, as "uniform" and "relu" do, so their rows count apart.
Names without_a_row(const Names& names, bool are_initializers = false) {
  static const Table table = Table::registered();
  std::set<std::string> known;
  for (const std::string& name : not_ops) known.insert(letters_of(name));
  for (const auto& [family, row] : table.rows()) {
    if ((family == "init") != are_initializers) continue;
    std::istringstream words(row.name.substr(0, row.name.find('.')) + " " + row.name + " " +
                             row.covers);
    for (std::string word; words >> word;) known.insert(letters_of(word));
  }
  Names missing;
  for (const std::string& name : names) {
    if (!known.contains(letters_of(name))) missing.push_back(name);
  }
  return missing;
}

using LineTest = bool (*)(const std::string& line);

/// Exported, inline or a template: clang-format starts every free function in the first column.
bool is_free_function(const std::string& line) {
  return line.find_first_of(" /#") != 0 && !line.starts_with("concept ") &&
         !line.starts_with("using ");
}

bool is_free_array_function(const std::string& line) {
  return is_free_function(line) && line.find("NDArray ") < line.find('(');
}

/// A member that returns an array, or fills one.
bool is_array_member(const std::string& line) {
  return line.starts_with("  [[nodiscard]] NDArray ") || line.starts_with("  NDArray& ") ||
         (line.starts_with("  void ") && line.find("(const NDArray& ") != std::string::npos);
}

/// The functions that `header` declares outside namespace detail, on the lines that `is_wanted`.
/// Operators are left out: each is one line that calls a named op.
Names declared_in(const std::filesystem::path& header, LineTest is_wanted = is_free_function) {
  std::ifstream stream(header);
  EXPECT_TRUE(stream.is_open()) << header;
  Names names;
  bool is_detail = false;
  for (std::string line; std::getline(stream, line);) {
    if (line.find("namespace detail") != std::string::npos) is_detail = line.ends_with("{");
    if (line == "namespace nd::detail {") break;
    const std::size_t end = line.find('(');
    if (is_detail || end == std::string::npos || !is_wanted(line)) continue;
    const std::size_t start = line.rfind(' ', end) + 1;
    if (line.compare(start, 8, "operator") != 0) names.push_back(line.substr(start, end - start));
  }
  return names;
}

/// The classes that `header` exports.
Names classes_in(const std::filesystem::path& header) {
  std::ifstream stream(header);
  Names names;
  for (std::string word, previous; stream >> word; previous = word) {
    if (previous == "class" && word == "ND_API") stream >> names.emplace_back();
  }
  EXPECT_FALSE(names.empty()) << header;
  return names;
}

/// All of them, where GoogleTest would print only the first few.
std::string joined(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += name + " ";
  return text;
}

const std::filesystem::path libnd = ND_SOURCE_DIR "/libnd/include/nd";
const std::filesystem::path libnn = ND_SOURCE_DIR "/libnn/include/nd/nn";

TEST(Coverage, FindsDeclarationsAndNoticesAMissingRow) {
  EXPECT_EQ(declared_in(libnd / "ops/scan.h"), (Names{"cumsum", "cumprod", "cummin", "cummax"}));
  EXPECT_EQ(declared_in(libnd / "ops/limits.h"), (Names{"limits", "epsilon"}));
  EXPECT_EQ(declared_in(libnd / "ops/map.h"), (Names{"map_into", "map"}));
  EXPECT_EQ(declared_in(libnd / "random.h", is_array_member).at(2), "fill_uniform");
  EXPECT_EQ(without_a_row({"dup", "no_such_op"}), Names{"no_such_op"});
}

TEST(Coverage, EveryOpOfLibndHasARow) {
  for (const auto& header : std::filesystem::directory_iterator(libnd / "ops")) {
    EXPECT_EQ(joined(without_a_row(declared_in(header))), "") << header;
  }
  EXPECT_EQ(joined(without_a_row(declared_in(libnd / "linalg.h"))), "");
  EXPECT_EQ(joined(without_a_row(declared_in(libnd / "derivatives.h"))), "");
}

TEST(Coverage, EveryOpThatIsAMemberHasARow) {
  EXPECT_EQ(joined(without_a_row(declared_in(libnd / "core/ndarray.h", is_array_member))), "");
  EXPECT_EQ(joined(without_a_row(declared_in(libnd / "random.h", is_array_member))), "");
}

TEST(Coverage, EveryConvolutionAndPoolHasARow) {
  EXPECT_EQ(joined(without_a_row(declared_in(libnn / "conv.h"))), "");
  EXPECT_EQ(joined(without_a_row(declared_in(libnn / "pool.h"))), "");
}

TEST(Coverage, EveryActivationHasARow) {
  EXPECT_EQ(joined(without_a_row(nn::activation_names())), "");
  EXPECT_EQ(joined(without_a_row(declared_in(libnn / "activations.h", is_free_array_function))),
            "");
}

TEST(Coverage, EveryLossHasARow) { EXPECT_EQ(joined(without_a_row(nn::loss_names())), ""); }

TEST(Coverage, EveryInitializerHasARow) {
  EXPECT_EQ(joined(without_a_row(nn::initializer_names(), true)), "");
  EXPECT_EQ(joined(without_a_row(declared_in(libnn / "init.h", is_free_array_function), true)), "");
}

TEST(Coverage, EveryScalerAndMetricHasARow) {
  EXPECT_EQ(joined(without_a_row(classes_in(libnn / "metrics.h"))), "");
  EXPECT_EQ(joined(without_a_row(classes_in(libnn / "scalers.h"))), "Scaler ");  // their base
  EXPECT_EQ(joined(without_a_row(declared_in(libnn / "scalers.h"))), "");
}

TEST(Coverage, EveryUpdaterHasARow) { EXPECT_EQ(joined(without_a_row(updaters::names())), ""); }

TEST(Coverage, NoTwoRowsHaveOnePath) {
  std::set<std::string> paths;
  const Table table = Table::registered();
  for (const Table::Row& row : table.rows())
    EXPECT_TRUE(paths.insert(row.path()).second) << row.path();
}

}  // namespace
}  // namespace nd::validation
