#include <nd/random.h>

#include <locale>

#include "support/folder.h"

namespace nd::test {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;

class Csv : public InFolder {
 protected:
  [[nodiscard]] Table read(const std::string& text, const CsvOptions& options = {}) const {
    return load_csv(file("a.csv", text), options);
  }

  [[nodiscard]] testing::AssertionResult read_refuses(const std::string& text,
                                                      const std::string& words,
                                                      const CsvOptions& options = {}) const {
    return refuses<IoError>([&] { return read(text, options); }, words);
  }
};

const NDArray clean = array({{1.5, -2.0}, {3000.0, 0.25}});

TEST_F(Csv, AsPeopleSaveItWithAHeader) {
  for (const std::string text : {
           "x,y\n1.5,-2\n3000,0.25\n",
           "\uFEFFx,y\r\n1.5,-2\r\n3000,0.25",
           "x,y\r1.5,-2\r3000,0.25\r",
           "x,y\r1.5,-2\r3000,0.25\r\n",
           "x,y\r\r\n1.5,-2\r\r\n3000,0.25\r\r\n",
           "## made by hand\n########\nx,y\n1.5,-2\n##end\n3000,0.25\n",
           "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"3,000\",\"0.25\"\n",
           "\n x , y \n\n 1.5 , -2\n,\n  \n+3e3,\t.25\n\n\n",
           "x;y\n1,5;-2\n3.000;0,25\n",
           "x;y\n1.5;\u22122\n3 000;0.25\n",
           "x,y\n\"1,5\",-2\n3000,\"0,25\"\n",
           "x\ty\n1.5\t-2\n3000\t0.25\n",
           "x|y\n1.5|-2\n3000|0.25\n",
           "   x     y\n 1.5    -2 \n3000  0.25\n",
           "sep=;\nx;y\n1,5;-2\n3000;2,5E-1\n",
           "Results of run 7\nx,y\n1.5,-2\n3000,0.25\n",
           "Results,\n,\nx,y\n1.5,-2\n3000,0.25\n",
           "Results, final\n\nx,y\n1.5,-2\n3000,0.25\n",
           "Results, 2024\nx;y\n1,5;-2\n3000;0,25\n",
           "# made by savetxt\n# x y\n1.5 -2\n# a remark\n3000 0.25\n",
           "x,y,,\n1.5,-2,,\n3000,0.25,,\n",
           "x,y\n1.5,-2,\n3000,0.25,\n",
           ",x,y\n,1.5,-2\n,3000,0.25\n",
       }) {
    SCOPED_TRACE(text);
    const Table table = read(text);
    EXPECT_TRUE(matches(table.values, clean));
    EXPECT_EQ(table.names, (Names{"x", "y"}));
  }
}

TEST_F(Csv, AsPeopleSaveItWithoutOne) {
  for (const std::string text : {"1.5,-2\n3000,0.25", "1,5;-2\n3000;0,25", "1,5 -2\n3000 0,25",
                                 "Results\n1.5,-2\n3000,0.25\n", "1.5,-2,\n3000,0.25,\n"}) {
    SCOPED_TRACE(text);
    const Table table = read(text);
    EXPECT_TRUE(matches(table.values, clean));
    EXPECT_TRUE(table.names.empty());
  }
}

TEST_F(Csv, Utf16) {
  const Table table = read(
      "\xFF\xFE\xE9\0\t\0y\0\r\0\n\0"
      "1\0\t\0"
      "2\0"s);
  EXPECT_EQ(table.names, (Names{"é", "y"}));
  EXPECT_TRUE(holds(table.values, {1, 2}));
}

TEST_F(Csv, MissingValuesAndWords) {
  EXPECT_TRUE(holds(read("1,,NA\n,-inf,TRUE\n#N/A,1e-999,\n").values,
                    {1, NAN, NAN, NAN, -INFINITY, 1, NAN, 0, NAN}));
  EXPECT_TRUE(holds(read("a,b\n1,\n2,\n").values, {1, NAN, 2, NAN}));
  EXPECT_TRUE(holds(read("a\n1\n\"\"\n2\n").values, {1, NAN, 2}));
  EXPECT_EQ(read("a,b\n").values.shape(), (Shape{0, 2}));
}

TEST_F(Csv, ALastColumnThatFillsLateIsKept) {
  std::string text;
  for (int row = 0; row < 300; ++row) text += "1,\n";
  EXPECT_TRUE(holds(read(text + "1,2\n").values(range(299, none)), {1, NAN, 1, 2}));
}

TEST_F(Csv, ChosenColumnsTextAndLines) {
  const std::string text =
      "Year,2024\n\nid,a,b,kind\nr1,1,2,\"big,\n\"\"red\"\"\"\n\nr2,3,4, 5\" nail \n";
  const Table table = read(text, {.text_columns = {-1}, .skip_columns = {"id"}});
  EXPECT_TRUE(matches(table.values, array({{1, 2}, {3, 4}})));
  EXPECT_EQ(table.names, (Names{"a", "b"}));
  EXPECT_EQ(table.text.at(0).name, "kind");
  EXPECT_EQ(table.text.at(0).cells, (Names{"big,\n\"red\"", "5\" nail"}));
  EXPECT_EQ(table.lines, (std::vector<std::int64_t>{4, 7}));
  EXPECT_TRUE(holds(read(text, {.columns = {"b", 1, "b"}}).values, {2, 1, 2, 4, 3, 4}));
  EXPECT_TRUE(read_refuses(text, "there are 'id', 'a', 'b', 'kind'", {.columns = {"c"}}));
  EXPECT_TRUE(read_refuses(text, "position 4", {.columns = {4}}));
  EXPECT_TRUE(holds(read("a,A,b\n1,2,3", {.columns = {"A", "B"}}).values, {2, 3}));
  EXPECT_TRUE(read_refuses("a,a\n1,2", "several", {.columns = {"a"}}));
}

TEST_F(Csv, ARowWithALabelIsNoHeader) {
  const Table table = read("5.1,3.5,Iris setosa\n7,3.2,Iris virginica\n", {.text_columns = {2}});
  EXPECT_TRUE(holds(table.values, {5.1, 3.5, 7, 3.2}));
  EXPECT_TRUE(holds(read("name,2020\nann,5\n", {.columns = {"2020"}}).values, {5}));
}

TEST_F(Csv, WhatIsNoNumberGetsFileLineAndColumn) {
  EXPECT_TRUE(
      read_refuses("x,y\n1,2\n\n3,4o\n", "a.csv': line 4, column 2 ('y'): '4o' is not a number"));
  EXPECT_TRUE(read_refuses("1,abc\n3,4\n", "line 1, column 2: 'abc'"));
  EXPECT_TRUE(read_refuses("x\nabc\n1\n", "line 2, column 1 ('x'): 'abc'"));
  EXPECT_TRUE(read_refuses("1,2\n3,4\n5", "line 3, column 2: the row has 1 cell"));
  EXPECT_TRUE(read_refuses("1,2\n3,4,5\n6,7", "line 2, column 3: the row has 3 cells"));
  EXPECT_TRUE(read_refuses("1;2,5\n3;4.5\n", "line 2, column 2: '4.5' is not a number where"));
  EXPECT_TRUE(read_refuses("1,\"a\n2,b\n", "line 1, column 2", {.text_columns = {1}}));
  EXPECT_TRUE(read_refuses("1e999\n", "not a value of f64"));
  EXPECT_TRUE(
      read_refuses("1\n256\n", "line 2, column 1: '256' is not a value of u8", {.dtype = u8}));
  EXPECT_TRUE(read_refuses("1,,3\n", "an empty cell is not a value of i32", {.dtype = i32}));
}

TEST_F(Csv, ACellOfHashesDoesNotMakeItsRowAComment) {
  EXPECT_TRUE(read_refuses("x,y\n1,2\n#####,3\n", "line 3, column 1 ('x'): '#####' is not"));
  EXPECT_TRUE(holds(read("x,y\n1,2\n#####,3\n", {.columns = {"y"}}).values, {2, 3}));
}

TEST_F(Csv, ANumberTooLargeForANarrowFloatIsRefused) {
  EXPECT_TRUE(read_refuses("1\n70000\n", "'70000' is not a value of f16", {.dtype = f16}));
  EXPECT_TRUE(read_refuses("1\n-3.4e38\n", "not a value of bf16", {.dtype = bf16}));
  EXPECT_TRUE(holds(read("65510,-inf,nan", {.dtype = f16}).values, {65504, -INFINITY, NAN}));
}

TEST_F(Csv, LinesThatEndInCrMayHoldAnLf) {
  const Table table = read("x,note\r1,\"a\nb\"\r2,c\r", {.text_columns = {"note"}});
  EXPECT_TRUE(holds(table.values, {1, 2}));
  EXPECT_EQ(table.text.at(0).cells, (Names{"a\nb", "c"}));
}

TEST_F(Csv, TheFirstBadRowIsReportedWhateverTheThreads) {
  std::string text;
  for (int row = 1; row <= 20000; ++row) text += row == 9999 || row == 10002 ? "1,x\n" : "1,2\n";
  EXPECT_TRUE(read_refuses(text, "line 9999,"));
}

TEST_F(Csv, WhatIsAmbiguousIsRefusedUntilAnOptionSettlesIt) {
  EXPECT_TRUE(read_refuses("a;b\n7;1.234\n", "line 2, column 2 ('b'): '1.234' is ambiguous"));
  EXPECT_TRUE(holds(read("a;b\n7;1.234\n", {.decimal = ','}).values, {7, 1234}));
  EXPECT_TRUE(holds(read("6.022e2;1.234\n").values, {602.2, 1.234}));
  EXPECT_TRUE(holds(read("6,022e2;1.234\n").values, {602.2, 1234}));
  EXPECT_TRUE(holds(read("1.234,\t5\n").values, {1.234, 5}));
  EXPECT_TRUE(read_refuses("7\t1,234\n", "ambiguous"));
  EXPECT_TRUE(read_refuses("x\n1,5\n2,5\n", "decimal commas"));
  EXPECT_TRUE(holds(read("x\n1,5\n2,5\n", {.decimal = ','}).values, {1.5, 2.5}));
  EXPECT_TRUE(holds(read("x\n1,5\n2,5\n", {.skip_lines = 1}).values, {1, 5, 2, 5}));
  EXPECT_TRUE(read_refuses("a,b\n1,5,2,5\n", "a header with 2 cells for rows of 4"));
  EXPECT_TRUE(read_refuses(",0,1\n0,5,6\n", "numbered column names"));
  EXPECT_TRUE(holds(read(",0,1\n0,5,6\n", {.header = true}).values, {0, 5, 6}));
}

TEST_F(Csv, NumbersRoundTripExactly) {
  save(path("a.csv"), array({0.1 + 0.2, 1.0 / 3, 1e-300, 5e-324, -0.0}));
  EXPECT_EQ(content("a.csv"), "0.30000000000000004\n0.3333333333333333\n1e-300\n5e-324\n-0\n");
  EXPECT_TRUE(holds(load(path("a.csv")), {0.1 + 0.2, 1.0 / 3, 1e-300, 5e-324, 0}));
  EXPECT_TRUE(std::signbit(load(path("a.csv")).at<double>({4, 0})));

  save(path("a.csv"), array<std::int64_t>({(1LL << 53) + 1, INT64_MIN}));
  EXPECT_EQ(load(path("a.csv")).to_vector<std::int64_t>(),
            (std::vector<std::int64_t>{9007199254740993, INT64_MIN}));
  save(path("a.csv"), array<std::uint64_t>({UINT64_MAX}));
  EXPECT_EQ(load(path("a.csv")).item<std::uint64_t>(), UINT64_MAX);

  for (const DType dtype : all_dtypes) {
    const NDArray a = (Random(3).normal({7, 1500}, f64).muli(90)).astype(dtype).t();
    save(path("a.tsv.gz"), a);
    EXPECT_TRUE(matches(load_csv(path("a.tsv.gz"), {.dtype = dtype}).values, a)) << dtype;
  }
}

TEST_F(Csv, TheLocaleChangesNothing) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new German));
  save(path("a.npy"), zeros({1234, 2}));
  save(path("a.csv"), array({1234.5}));
  EXPECT_TRUE(holds(load(path("a.csv")), {1234.5}));
  std::locale::global(before);
  EXPECT_NE(content("a.npy").find("(1234, 2)"), std::string::npos);
  EXPECT_EQ(content("a.csv"), "1234.5\n");
}

TEST_F(Csv, NamesNeverBecomeFormulasAndComeBack) {
  const Names names{"=A1", "+x", "-x", "@x", "'=x", "2020", "a \"b\",\nc", "# n", "it's"};
  save_csv(path("a.csv"), ones({1, 9}), names);
  EXPECT_EQ(content("a.csv"),
            "'=A1,'+x,'-x,'@x,''=x,'2020,\"a \"\"b\"\",\nc\",\"# n\",it's\n1,1,1,1,1,1,1,1,1\n");
  EXPECT_EQ(load_csv(path("a.csv")).names, names);
  save_csv(path("a.csv"), ones({1}), {"\t=A1"});
  EXPECT_EQ(content("a.csv"), "\"'\t=A1\"\n1\n");
  EXPECT_TRUE(refuses<ShapeError>([&] { save_csv(path("a.csv"), ones({2}), names); }, "9 names"));
}

}  // namespace
}  // namespace nd::test
