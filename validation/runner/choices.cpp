// The shapes and values that a trial draws.

#include <algorithm>
#include <array>
#include <cmath>

#include "validation/runner/numbers.h"
#include "validation/runner/state.h"

namespace nd::validation {
namespace {

constexpr std::int64_t large_size = 60'000;
constexpr std::int64_t timed_size = 1 << 18;

/// A power of two up to `2^most_bits`, or one of its neighbours.
std::int64_t near_an_edge(Generator& random, int most_bits) {
  const std::int64_t edge = std::int64_t{2} << random.below(most_bits);
  return edge - 1 + random.below(3);
}

std::int64_t small_size(Generator& random) {
  if (random.below(16) == 0) return near_an_edge(random, 12);
  return random.below(2) == 0 ? near_an_edge(random, 8) : 1 + random.below(300);
}

Real special_integer(Generator& random, DType dtype) {
  if (random.below(2) == 0) return wrap_to(random.bits(), dtype);
  const std::array<Real, 7> values{
      0, 1, -1, lowest(dtype), lowest(dtype) + 1, highest(dtype) - 1, highest(dtype)};
  return values[random.below(values.size())];
}

Real special_float(Generator& random, DType dtype) {
  if (random.below(2) == 0) {
    const int most = std::ilogb(static_cast<double>(highest(dtype)));
    return std::ldexp(4 * random.unit() - 2, static_cast<int>(random.below(2L * most)) - most);
  }
  const std::array<Real, 9> magnitudes{
      0, 0.5, 1, 2, ulp(0, dtype), smallest_normal(dtype), highest(dtype), INFINITY, NAN};
  const Real magnitude = magnitudes[random.below(magnitudes.size())];
  return random.below(2) == 0 ? magnitude : -magnitude;
}

Real ordinary(Generator& random, double low, double high, bool whole) {
  const double share = random.unit();
  const double top = whole ? high + 1 : high;
  double value = low * (1 - share) + top * share;
  if (high - low > 1000 && random.below(4) != 0) {
    // Uniform draws from a wide range would all have its largest magnitude.
    const int most = std::ilogb(std::max(-low, high));
    const double shrunk = std::ldexp(value, -static_cast<int>(random.below(most + 12)));
    if (shrunk >= low && shrunk <= high) value = shrunk;
  }
  return std::min(whole ? std::floor(value) : value, high);
}

}  // namespace

DType Trial::dtype() const { return state_.plan.dtype; }
Layout Trial::layout() const { return state_.plan.layout; }
bool Trial::is_large() const { return state_.plan.is_large; }
bool Trial::wants_special() const { return state_.plan.wants_special; }

std::int64_t Trial::integer(std::int64_t low, std::int64_t high) {
  if (high < low) throw std::invalid_argument("the row asked for an integer from an empty range");
  return low + state_.random.below(high - low + 1);
}

double Trial::real(double low, double high) { return low + (high - low) * state_.random.unit(); }

std::int64_t Trial::extent(std::int64_t small, std::int64_t large) {
  if (is_large() && state_.timer != nullptr) return large;
  if (is_large()) return integer((large + 1) / 2, large);
  if (layout() == Layout::empty && coin()) return 0;
  if (layout() == Layout::unit_axes && coin()) return 1;
  const std::int64_t edge = near_an_edge(state_.random, std::bit_width(std::uint64_t(small)));
  return edge <= small && coin() ? edge : integer(1, small);
}

Shape Trial::shape(int least_rank, int most_rank) {
  if (most_rank == 0 || (layout() == Layout::rank0 && least_rank == 0)) return {};
  if (is_large() && state_.timer != nullptr) {
    const int rank = std::clamp(2, least_rank, most_rank);
    return Shape::filled(rank, std::llround(std::pow(timed_size, 1.0 / rank)));
  }
  const bool needs_axes = layout() == Layout::f || layout() == Layout::transposed ||
                          layout() == Layout::permuted || layout() == Layout::unit_axes;
  const int fewest = std::clamp(needs_axes ? 2 : 1, least_rank, most_rank);
  const auto rank = std::min(integer(fewest, most_rank), integer(fewest, most_rank + 1));

  std::int64_t left =
      is_large() ? integer(large_size - 5000, large_size + 5000) : small_size(state_.random);
  Shape extents;
  for (auto axes = rank; axes > 1; --axes) {
    // Narrow axes, as in [N, 3], take other routes than square ones.
    const auto even = std::llround(std::pow(left, 1.0 / static_cast<double>(axes)));
    extents.push_back(coin() ? integer(2, 5) : integer((even + 1) / 2, even + even / 2 + 1));
    left = (left + extents.back() - 1) / extents.back();
  }
  extents.insert(axis(extents.rank() + 1), left);
  if (layout() == Layout::unit_axes) extents[axis(extents.rank())] = 1;
  if (layout() == Layout::empty) extents[axis(extents.rank())] = 0;
  return extents;
}

Tensor Trial::draw(const Shape& shape, const Domain& domain) {
  const DType type = domain.dtype.value_or(dtype());
  const bool whole = domain.whole || !is_floating(type);
  const auto limit = [&](double bound) {
    return static_cast<double>(std::clamp<Real>(bound, lowest(type), highest(type)));
  };
  const double low = limit(whole ? std::ceil(domain.low) : domain.low);
  const double high = limit(domain.high);

  Generator& random = state_.random;
  Tensor tensor(shape);
  // A lone special value must be noticed too, and a crowd of them would hide it.
  const std::int64_t rarity = coin() ? 3 : tensor.size() / 2 + 1;
  for (Real& value : tensor.values) {
    if (domain.special && random.below(rarity) == 0) {
      value = is_floating(type) ? special_float(random, type) : special_integer(random, type);
    } else {
      value = ordinary(random, low, high, whole);
    }
    value = round_to(value, type);
  }
  return tensor;
}

}  // namespace nd::validation
