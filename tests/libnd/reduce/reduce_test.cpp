#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/distance.h>
#include <nd/ops/limits.h>
#include <nd/ops/reduce.h>
#include <nd/ops/scan.h>
#include <nd/random.h>
#include <nd/runtime/threads.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;

constexpr double nan = NAN;
constexpr double inf = INFINITY;

NDArray matrix() { return array({{1.0, 3.0, 5.0}, {2.0, 3.0, 4.0}}); }

template <class T>
concept IsAxis = requires(const NDArray& a, T axis) { max(a, axis); };
template <class T>
concept IsListedAxis = requires(const NDArray& a, T axis) { sum(a, {axis}); };
static_assert(IsAxis<int> && IsAxis<std::size_t> && IsAxis<std::vector<int>>);
static_assert(!IsAxis<double> && !IsAxis<float> && !IsAxis<bool> && !IsAxis<NDArray>);
static_assert(IsListedAxis<int> && !IsListedAxis<double> && !IsListedAxis<bool>);

TEST(Reduce, OptionsAreNeverReadAsAxes) {
  const NDArray a = matrix();
  EXPECT_TRUE(matches(sum(a, {.keepdims = true}), full({1, 1}, 18)));
  EXPECT_TRUE(matches(a.sum({.keepdims = true}), full({1, 1}, 18)));
  EXPECT_EQ(all(a, {.keepdims = true}).shape(), (Shape{1, 1}));
  EXPECT_TRUE(holds(var(a, {.ddof = 0}), {10.0 / 6}, 1e-15));
  EXPECT_TRUE(holds(a.var({.ddof = 0}), {10.0 / 6}, 1e-15));
  EXPECT_TRUE(holds(stddev(a, {.ddof = 1}), {std::sqrt(2.0)}, 1e-15));
}

TEST(Reduce, AxesAreNeverReadAsOptions) {
  const NDArray a = matrix();
  EXPECT_TRUE(holds(sum(a, {0}), {3, 6, 9}));
  EXPECT_TRUE(holds(a.sum({1}), {9, 9}));
  EXPECT_TRUE(holds(var(a, {0}), {0.5, 0, 0.5}));
  EXPECT_TRUE(holds(a.var({0, 1}), {2}));
  EXPECT_TRUE(holds(var(a, {0}, {.ddof = 0}), {0.25, 0, 0.25}));
  EXPECT_TRUE(matches(sum(a, std::vector<int>()), a));
}

TEST(Reduce, MembersAreTheFreeFunctions) {
  const NDArray a = matrix();
  EXPECT_TRUE(holds(a.prod(0), {2, 9, 20}));
  EXPECT_TRUE(holds(a.mean(), {3}));
  EXPECT_TRUE(holds(a.min(-1), {1, 2}));
  EXPECT_TRUE(holds(a.max(-1), {5, 4}));
  EXPECT_TRUE(holds(a.argmin(0), {0, 0, 1}));
  EXPECT_TRUE(holds(a.argmax(), {2}));
  EXPECT_TRUE(holds(a.stddev(1), {2, 1}));
}

TEST(Reduce, BadAxesAndOutputsAreRefused) {
  const NDArray a = matrix();
  EXPECT_TRUE(refuses<ShapeError>([&] { return sum(a, 2); }, "sum"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return mean(a, {0, -2}); }, "mean"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return sum(a, 0, {}, zeros({2})); }, "[2]"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return sum(a, 0, {}, zeros({3}, i64)); }, "i64"));
  EXPECT_TRUE(refuses([&] { return sum(a, 0, {}, zeros({1}).broadcast_to({3})); }, "sum"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return cumsum(a, 2); }, "cumsum"));
}

TEST(Reduce, WritesIntoAViewEvenOfItsInput) {
  const NDArray flat = zeros({5});
  const std::uint64_t version = flat.version();
  sum(matrix(), 0, {}, flat(range(1, 4)));
  EXPECT_TRUE(holds(flat, {0, 3, 6, 9, 0}));
  EXPECT_GT(flat.version(), version);

  const NDArray a = matrix();
  sum(a, 0, {}, a(0));
  EXPECT_TRUE(holds(a, {3, 6, 9, 2, 3, 4}));
}

TEST(Scan, WritesIntoTheTransposeOfItsInput) {
  for (const int axis : {0, 1}) {
    const NDArray a = arange(150 * 150).reshape({150, 150});
    const NDArray wanted = cumsum(a, axis);
    EXPECT_TRUE(matches(cumsum(a, axis, a.t()), wanted)) << axis;
  }
}

TEST(Reduce, FloatSumsKeepGrowingPastTwoToThe24) {
  const NDArray stretched = ones({}).broadcast_to({20'000'000, 2});
  for (const NDArray& a : {stretched, stretched.dup(Order::c)}) {
    EXPECT_TRUE(holds(a.sum(0), {2e7, 2e7}));
    EXPECT_TRUE(holds(a.mean(0), {1, 1}));
  }
  EXPECT_EQ(cumsum(stretched(all, 0), 0).at<double>({-1}), 2e7);
}

TEST(Reduce, DoubleSumsStayAccurateAtLength) {
  const NDArray tenths = full({1 << 20, 3}, 0.1, f64);
  const double wanted = 0.1 * (1 << 20);
  EXPECT_TRUE(holds(sum(tenths, 0), {wanted, wanted, wanted}, 1e-15 * wanted));
  EXPECT_TRUE(holds(sum(tenths), {3 * wanted}, 3e-15 * wanted));
  EXPECT_NEAR(cumsum(tenths, 0).at<double>({-1, 0}), wanted, 1e-15 * wanted);
}

TEST(Reduce, ExtremeMagnitudesNeitherOverflowNorVanish) {
  for (const double unit : {0x1p1020, 0x1p-1060}) {
    const NDArray a = array({3 * unit, 4 * unit});
    EXPECT_TRUE(holds(norm2(a), {5 * unit}));
    EXPECT_TRUE(holds(stddev(a, {.ddof = 0}), {unit / 2}));
    EXPECT_TRUE(holds(euclidean_distance(a, a * 2), {5 * unit}));
    EXPECT_TRUE(holds(cosine_similarity(a, array({1.0, 0.0})), {0.6}, 1e-15));
    EXPECT_TRUE(holds(unit_vector(a), {0.6, 0.8}));
  }
  EXPECT_TRUE(
      holds(norm2(array({{3e300, 4e300}, {0.0, 0.0}, {3.0, 4.0}}), 1) / array({1e300, 1.0, 1.0}),
            {5, 0, 5}, 1e-15));
  EXPECT_TRUE(holds(mean(full({64}, 0x1p1023, f64)), {0x1p1023}));
  EXPECT_TRUE(holds(sum(array({1e308, 1e308, -1e308})), {1e308}));
  EXPECT_TRUE(holds(norm2(array({0x3p120F, 0x4p120F})), {0x5p120}));
  EXPECT_TRUE(holds(mean(full({100}, 60000, f16)), {60000}));
  EXPECT_TRUE(holds(logsumexp(array({1000.0, 1000.0})), {1000 + std::log(2.0)}, 1e-12));
  EXPECT_TRUE(holds(logsumexp(array({-inf, -inf})), {-inf}));
}

TEST(Reduce, FloatSumsMayPassThroughOverflow) {
  const NDArray huge = full({40, 200}, 0x1p127);
  EXPECT_TRUE(matches(mean(huge, 0), huge(0)));
  EXPECT_TRUE(matches(mean(huge, 1), huge(all, 0)));
}

TEST(Reduce, AnF64OutputGetsEveryDigitOfAFloatSum) {
  NDArray a = ones({1000});
  a.set({0}, 1e9);
  EXPECT_TRUE(holds(sum(a, {}, {}, empty({}, f64)), {1e9 + 999}));
}

TEST(Reduce, AnF64OutputGetsEveryDigitOfAFloatVariance) {
  const NDArray a = full({1 << 22}, 0.1);
  a(0).assign(1);
  const double gap = 1 - double{0.1F};
  EXPECT_NEAR(var(a, {}, {}, zeros({}, f64)).item<double>() * (1 << 22), gap * gap, 1e-13);
}

TEST(Reduce, UnsignedTotalsStayPositiveInAFloatOutput) {
  const NDArray a = array({std::uint64_t{1} << 63});
  EXPECT_TRUE(holds(sum(a, {}, {}, zeros({}, f64)), {0x1p63}));
  EXPECT_TRUE(holds(prod(a, {}, {}, zeros({}, f64)), {0x1p63}));
  EXPECT_TRUE(holds(cumsum(a, 0, zeros({1}, f64)), {0x1p63}));
  EXPECT_TRUE(holds(cumprod(a, 0, zeros({1}, f64)), {0x1p63}));
}

TEST(Scan, OverflowsOnlyWhereARunningSumDoes) {
  const NDArray a = zeros({64}, f64);
  a(range(0, 4)).assign(array({-1e308, 0.0, 1e308, 1e308}));
  EXPECT_TRUE(holds(cumsum(a, 0)(-1), {1e308}));
}

TEST(Reduce, RunningSumsOfPositiveTermsNeverFall) {
  Random rng(9);
  const NDArray terms = rng.log_normal({5000}, 0, 20, f64) * rng.bernoulli({5000}, 0.5);
  const NDArray sums = cumsum(terms, 0);
  EXPECT_TRUE(array_equal(sums, cummax(sums, 0)));
}

TEST(Reduce, ArgmaxOfATransposeCountsInRowMajorOrder) {
  NDArray a = zeros({90, 1, 70}).t();
  a.set({5, 0, 80}, 1);
  a.set({6, 0, 2}, 1);
  EXPECT_TRUE(matches(argmax(a, {.keepdims = true}), full({1, 1, 1}, 5 * 90 + 80)));
}

TEST(Distance, AllPairsAtExtremeMagnitudesAndOfZeroRows) {
  for (const double unit : {1.0, 0x1p100, 0x1p-100}) {
    const NDArray points = eye(9, 8) * unit;  // the last row is all zeros
    const NDArray gaps = all_pairs(points, points) / unit;
    EXPECT_TRUE(holds(gaps(0, range(0, none, 4)), {0, std::sqrt(2.0), 1}, 1e-7));
    EXPECT_TRUE(matches(all_pairs(points, points, Metric::cosine_similarity),
                        diag(array({1, 1, 1, 1, 1, 1, 1, 1, 0}))));
  }
}

TEST(Reduce, VarianceIgnoresALargeMean) {
  EXPECT_TRUE(holds(var(array({1.0, 2.0, 3.0}) + 1e15), {1}));
  EXPECT_TRUE(holds(var(array({1.F, 2.F, 3.F}) + 1e7), {1}));
  EXPECT_TRUE(holds(var(full({1001}, 1e200 / 3, f64)), {0}));
  EXPECT_TRUE(holds(var(array({7.0})), {nan}));
}

TEST(Reduce, TheFirstNanWinsAtEveryPosition) {
  EXPECT_TRUE(holds(cummax(array({3.0, nan, 1.0, 5.0}), 0), {3, nan, nan, nan}));
  for (int place = 0; place < 67; ++place) {
    NDArray a = arange(67, f32);
    a.set({place}, nan);
    a.set({66}, nan);
    EXPECT_TRUE(holds(max(a), {nan}) && holds(min(a), {nan}));
    EXPECT_EQ(argmax(a).item<int>(), place);
    EXPECT_EQ(argmin(a).item<int>(), place);
    EXPECT_EQ(count_nonzero(cummax(a, 0)(range(place, none)) * 0).item<int>(), 67 - place);
  }
}

TEST(Reduce, SkippingNanLeavesNanOnlyWhereNothingIsLeft) {
  const NDArray a = array({{nan, nan}, {nan, -inf}});
  EXPECT_TRUE(holds(nansum(a, 1), {0, -inf}));
  EXPECT_TRUE(holds(nanmean(a, 1), {nan, -inf}));
  EXPECT_TRUE(holds(nanmax(a, 1), {nan, -inf}));
  EXPECT_TRUE(holds(nanargmax(a), {3}));
  EXPECT_TRUE(refuses<ValueError>([&] { return nanargmax(a, 1); }, "only NaN"));
}

TEST(Reduce, EmptyAxesGiveTheIdentityOrAnError) {
  const NDArray e = zeros({0, 2});
  EXPECT_EQ(e.mean(1).shape(), Shape{0});
  EXPECT_EQ(e.max(1).shape(), Shape{0});
  EXPECT_TRUE(holds(e.sum(0), {0, 0}));
  EXPECT_TRUE(holds(e.mean(0), {nan, nan}));
  EXPECT_TRUE(holds(e.prod(), {1}));
  EXPECT_TRUE(holds(all(e), {1}) && holds(any(e), {0}));
  EXPECT_TRUE(refuses<ShapeError>([&] { return e.max(0); }, "[0, 2]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return e.argmin(); }, "argmin"));
}

TEST(Reduce, BitsDoNotDependOnTheThreadCount) {
  const NDArray flat = Random(1).normal({600'000}, f64);
  for (const Shape& shape :
       {Shape{600'000, 1}, Shape{200'000, 3}, Shape{1000, 600}, Shape{5, 120'000}}) {
    const NDArray a = flat.reshape(shape);
    for (const int axis : {0, 1}) {
      set_num_threads(1);
      const NDArray serial = var(a, axis);
      const NDArray total = sum(a, axis);
      for (const int threads : {2, 3}) {
        set_num_threads(threads);
        EXPECT_TRUE(array_equal(var(a, axis), serial, {.equal_nan = true}));
        EXPECT_TRUE(array_equal(sum(a, axis), total));
      }
    }
  }
  set_num_threads(0);
}

TEST(Reduce, ResultKeepsTheAxisOrderOfItsInput) {
  EXPECT_TRUE(sum(zeros({3, 4, 5}, f32, Order::f), 1).is_contiguous(Order::f));
}

TEST(Distance, KnownValuesAndErrors) {
  const NDArray a = array({1, 0, 1, 1});
  const NDArray b = array({1, 1, 0, 1});
  EXPECT_TRUE(holds(manhattan_distance(a, b), {2}));
  EXPECT_TRUE(holds(hamming_distance(a, b), {0.5}));
  EXPECT_TRUE(holds(jaccard_distance(a, b), {0.5}));
  EXPECT_TRUE(holds(cosine_distance(a, b), {1.0 / 3}, 1e-15));
  EXPECT_TRUE(holds(cosine_similarity(a, zeros({4})), {0}));
  const NDArray far = array({{1e8F, 1.F}, {1e8F, 2.F}});
  EXPECT_TRUE(holds(all_pairs(far, far), {0, 1, 1, 0}));
  EXPECT_TRUE(refuses<ShapeError>([&] { return all_pairs(far, matrix()); }, "[2, 3]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return euclidean_distance(a, far); }, "[4]"));
}

TEST(Closeness, SpecialValuesAndWideIntegers) {
  EXPECT_TRUE(allclose(array({inf, 1.0}), array({inf, 1.000001})));
  EXPECT_FALSE(allclose(array({1e300}), array({inf})));
  EXPECT_FALSE(allclose(array({nan}), array({nan})));
  EXPECT_TRUE(allclose(array({nan}), array({nan}), {.equal_nan = true}));
  EXPECT_TRUE(allclose(ones({2, 3}), ones({3}, i32)));
  EXPECT_FALSE(array_equal(ones({2, 3}), ones({3})));
  EXPECT_FALSE(array_equal(array({INT64_MAX}), array({INT64_MAX - 1})));
  EXPECT_TRUE(refuses([] { return allclose(ones({1}), ones({1}), {.rtol = -1}); }, "rtol -1"));
}

TEST(Reduce, PackedRowsOfAnyWidthGiveWhatTheirTransposeDoes) {
  Random rng(3);
  for (const DType dtype : {f32, f64}) {
    for (const std::int64_t width : {2, 4, 5, 6, 9, 15, 16, 17, 4097, 9001}) {
      const NDArray a = rng.integers({width < 20 ? 2100 : 70, width}, -99, 99).astype(dtype);
      const NDArray other = a.dup(Order::f);
      for (const int axis : {0, 1}) {
        EXPECT_TRUE(matches(sum(a, axis), sum(other, axis)));
        EXPECT_TRUE(matches(argmax(a, axis), argmax(other, axis)));
      }
    }
  }
}

TEST(Limits, AreTheLastValuesThatADtypeHolds) {
  EXPECT_EQ(limits(u64).highest.as<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(limits(i8).lowest.as<int>(), -128);
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const NDArray highest = full({}, limits(dtype).highest, dtype);
    EXPECT_TRUE(std::isfinite(highest.item<double>()));
    EXPECT_TRUE(holds(highest * (1 + epsilon(dtype)), {inf}));
    EXPECT_TRUE(holds(ones({}, dtype) + epsilon(dtype), {1 + epsilon(dtype)}));
    EXPECT_TRUE(holds(ones({}, dtype) + epsilon(dtype) / 2, {1}));
  }
}

TEST(UnitVector, HoldsWhereTheNormIsOutOfRange) {
  const NDArray rows = array({{1.2e308, 1.6e308}, {5e-324, 5e-324}, {3.0, 4.0}, {0.0, 0.0}});
  const double diagonal = std::sqrt(0.5);
  EXPECT_TRUE(holds(unit_vector(rows, 1), {0.6, 0.8, diagonal, diagonal, 0.6, 0.8, 0, 0}, 1e-15));
}

}  // namespace
}  // namespace nd
