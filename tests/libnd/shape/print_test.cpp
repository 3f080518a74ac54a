#include <nd/fmt.h>
#include <nd/ops/create.h>

#include <locale>
#include <sstream>

#include "support/expect.h"

namespace nd {
namespace {

TEST(Print, AlignsColumnsAndSeparatesMatrices) {
  EXPECT_EQ(to_string(array({{1, -20}, {300, 4}})), "[[  1 -20]\n [300   4]]");
  EXPECT_EQ(to_string(arange(4).reshape({2, 1, 2})), "[[[0 1]]\n\n [[2 3]]]");
  EXPECT_EQ(to_string(array({true, false})), "[ true false]");
  EXPECT_EQ(to_string(array({UINT64_MAX})), "[18446744073709551615]");
  EXPECT_EQ(to_string(zeros({0, 3})), "[]");
  EXPECT_EQ(to_string(scalar(3.F)), "3.0");
}

TEST(Print, GivesFloatsTheFewestDigitsThatTellThemApart) {
  EXPECT_EQ(to_string(array({0.1F, 2.F, -10.25F})), "[  0.1    2.   -10.25]");
  EXPECT_EQ(to_string(array({1.0 / 3})), "[0.33333333]");
  EXPECT_EQ(to_string(array({0.1}).astype(f16)), "[0.1]");
  EXPECT_EQ(to_string(array({1.5, std::nan(""), -HUGE_VAL})), "[ 1.5  nan -inf]");
}

TEST(Print, UsesExponentsForWideRanges) {
  EXPECT_EQ(to_string(array({1e-5, 1.25})), "[1.00e-05 1.25e+00]");
  EXPECT_EQ(to_string(array({1e100, 1e9})), "[1.e+100 1.e+009]");
}

TEST(Print, ShortensLargeArrays) {
  EXPECT_EQ(to_string(arange(2000)), "[   0    1    2 ... 1997 1998 1999]");
  EXPECT_EQ(to_string(arange(9).reshape({3, 3}), {.threshold = 8, .edge_items = 1}),
            "[[0 ... 2]\n ...\n [6 ... 8]]");
  EXPECT_EQ(to_string(scalar(1).broadcast_to({std::int64_t{1} << 50})), "[1 1 1 ... 1 1 1]");
}

TEST(Print, RefusesWhatShorteningCannotTame) {
  const NDArray vast = scalar(1).broadcast_to(Shape::filled(16, 6));
  EXPECT_TRUE(test::refuses([&] { return to_string(vast); }, "more than"));
}

TEST(Print, WrapsLongRows) {
  EXPECT_EQ(to_string(arange(10, 16), {.line_width = 13}), "[10 11 12 13\n 14 15]");
  EXPECT_TRUE(test::refuses([] { return to_string(ones({1}), {.precision = -1}); }, "precision"));
}

TEST(Print, IgnoresTheStreamsLocale) {
  struct Comma : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
  };
  std::ostringstream stream;
  stream.imbue(std::locale(stream.getloc(), new Comma));
  stream << array({1234.5});
  EXPECT_EQ(stream.str(), "[1234.5]");
}

TEST(Print, WorksThroughFmt) {
  const NDArray a = array({1.0 / 3, 2.0});
  EXPECT_EQ(fmt::format("{:.2} {} {} {}", a, a.shape(), a.dtype(), a(1)),
            "[0.33 2.  ] [2] f64 2.0");
}

}  // namespace
}  // namespace nd
