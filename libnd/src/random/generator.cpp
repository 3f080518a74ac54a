// The generator's state, and how a draw is spread over tiles.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/saved.h>
#include <nd/ops/create.h>
#include <nd/random.h>

#include "random/stream.h"

namespace nd {
namespace {

std::uint64_t counter_in(const ArrayMap& state, const std::string& name) {
  const NDArray value = kernel::saved_array("Random::load_state", state, name);
  if (value.dtype() != u64 || value.size() != 1) {
    fail("Random::load_state: '{}' must be one u64, not {} of shape {}", name, value.dtype(),
         value.shape());
  }
  return value.item<std::uint64_t>();
}

}  // namespace

void detail::draw_into(std::string_view op, const NDArray& out, std::uint64_t seed,
                       std::uint64_t& draws, DType dtype, int cost, Sampler sampler) {
  kernel::check_writable(op, out);
  generate(out, dtype, cost, [&](std::int64_t first, std::int64_t count, void* samples) {
    Stream stream(seed, draws, first / generated_tile);
    sampler(stream, samples, count);
  });
  ++draws;
}

Random Random::split() { return Random(detail::Stream(seed_, draws_++).next<std::uint64_t>()); }

ArrayMap Random::state() const { return {{"seed", scalar(seed_)}, {"draws", scalar(draws_)}}; }

void Random::load_state(const ArrayMap& state) {
  const std::uint64_t seed = counter_in(state, "seed");
  draws_ = counter_in(state, "draws");
  seed_ = seed;
}

}  // namespace nd
