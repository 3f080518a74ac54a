// Random orders, and samples of a population.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/random.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/elements.h"
#include "random/stream.h"

namespace nd {
namespace {

using detail::Stream;

/// The place, from `place` to `count - 1`, with which a Fisher-Yates shuffle swaps `place`.
std::int64_t partner(Stream& stream, std::int64_t place, std::int64_t count) {
  return place + static_cast<std::int64_t>(stream.below(static_cast<std::uint64_t>(count - place)));
}

/// The first `wanted` items of a shuffle of 0 to `count - 1`.
NDArray shuffled_prefix(Stream& stream, std::int64_t count, std::int64_t wanted) {
  if (wanted < count / 32) {
    // Only the places that a swap has touched are stored, so the population may be huge.
    NDArray out({wanted}, i64);
    std::unordered_map<std::int64_t, std::int64_t> moved;
    const auto item = [&](std::int64_t place) -> auto& {
      return moved.try_emplace(place, place).first->second;
    };
    for (std::int64_t i = 0; i < wanted; ++i) {
      const std::int64_t displaced = item(i);
      out.data<std::int64_t>()[i] = std::exchange(item(partner(stream, i, count)), displaced);
    }
    return out;
  }
  const NDArray order = arange(count);
  auto* items = order.data<std::int64_t>();
  // Drawing a batch of partners ahead of the swaps lets their cache misses overlap.
  constexpr std::int64_t batch = 64;
  for (std::int64_t first = 0; first < wanted; first += batch) {
    const std::int64_t length = std::min(batch, wanted - first);
    std::int64_t partners[batch];
    for (std::int64_t i = 0; i < length; ++i) {
      partners[i] = partner(stream, first + i, count);
      __builtin_prefetch(items + partners[i]);
    }
    for (std::int64_t i = 0; i < length; ++i) std::swap(items[first + i], items[partners[i]]);
  }
  return wanted == count ? order : order(range(0, wanted)).dup();
}

/// The weights over the largest of them, so that their sum cannot overflow.
std::vector<double> checked_weights(const NDArray& given, std::int64_t count, std::int64_t needed) {
  if (given.shape() != Shape{count}) {
    fail<ShapeError>("choice: {} items need weights of shape [{}], not {}", count, count,
                     given.shape());
  }
  std::vector<double> weights = given.to_vector<double>();
  double largest = 0;
  for (const double weight : weights) {
    if (!(weight >= 0) || std::isinf(weight)) {
      fail("choice: a weight must be finite and not negative, but is {}", weight);
    }
    largest = std::max(largest, weight);
  }
  std::int64_t positive = 0;
  for (double& weight : weights) {
    if (weight > 0) weight /= largest;
    if (weight > 0) ++positive;
  }
  if (positive < needed) fail("choice: needs {} positive weights, but has {}", needed, positive);
  return weights;
}

/// The item whose share of the `cumulative` weights holds `point`, found without a branch.
std::int64_t item_at(const std::vector<double>& cumulative, double point) {
  std::size_t first = 0;
  for (std::size_t length = cumulative.size(); length > 1; length -= length / 2) {
    first += cumulative[first + length / 2 - 1] < point ? length / 2 : 0;
  }
  return static_cast<std::int64_t>(first);
}

/// Each item arrives after an exponential time whose rate is its weight, and the first are taken.
void take_first_arrivals(Stream& stream, const std::vector<double>& weights, const NDArray& out) {
  std::vector<std::pair<double, std::int64_t>> arrivals;
  std::int64_t item = 0;
  for (const double weight : weights) {
    if (weight > 0)
      arrivals.emplace_back(std::log(-std::log(stream.uniform())) - std::log(weight), item);
    ++item;
  }
  const auto last = arrivals.begin() + out.size();
  std::partial_sort(arrivals.begin(), last, arrivals.end());
  std::transform(arrivals.begin(), last, out.data<std::int64_t>(),
                 [](const auto& arrival) { return arrival.second; });
}

}  // namespace

NDArray Random::permutation(Int count) {
  if (count.value < 0) fail("permutation: the count must not be negative, but is {}", count.value);
  return choice(count, {count}, {.replace = false});
}

NDArray Random::permutation(const NDArray& a, Int axis) {
  return take(a, permutation(a.shape()[normalize_axis("permutation", axis, a.shape())]), axis);
}

void Random::shuffle(const NDArray& a, Int axis) {
  kernel::check_writable("shuffle", a);
  take(a, permutation(a.shape()[normalize_axis("shuffle", axis, a.shape())]), axis, a);
}

NDArray Random::choice(Int count, const Shape& shape, const ChoiceOptions& options) {
  const std::int64_t wanted = element_count(checked_shape("choice", shape));
  const std::int64_t needed = options.replace ? std::min<std::int64_t>(wanted, 1) : wanted;
  if (count.value < needed) {
    fail("choice: cannot draw {} of {} items{}", wanted, count.value,
         options.replace ? "" : " without replacement");
  }
  if (!options.weights.defined()) {
    if (options.replace) return integers(shape, 0, std::max<std::int64_t>(count, 1));
    Stream stream(seed_, draws_);
    NDArray out = shuffled_prefix(stream, count, wanted).reshape(shape);
    ++draws_;
    return out;
  }
  std::vector<double> weights = checked_weights(options.weights, count, needed);
  NDArray out(shape, i64);
  if (!options.replace) {
    Stream stream(seed_, draws_++);
    take_first_arrivals(stream, weights, out);
    return out;
  }
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  detail::draw_into("choice", out, seed_, draws_, i64, 50,
                    [&](Stream& stream, void* samples, std::int64_t length) {
                      std::generate_n(static_cast<std::int64_t*>(samples), length, [&] {
                        return item_at(weights, stream.uniform() * weights.back());
                      });
                    });
  return out;
}

NDArray Random::choice(const NDArray& a, const Shape& shape, const ChoiceOptions& options) {
  return take(a, choice(a.shape()[normalize_axis("choice", 0, a.shape())], shape, options), 0);
}

}  // namespace nd
