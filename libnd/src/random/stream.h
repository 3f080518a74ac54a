#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <cstring>

#include "create/generate.h"
#include "random/kernels.h"

namespace nd::detail {

/// The words of one tile of one draw. No two tiles share any, so a sampler may take as many as it
/// needs, and tiles can be made in any order.
class Stream {
 public:
  Stream(std::uint64_t seed, std::uint64_t draw, std::int64_t tile = 0)
      : seed_(seed), draw_(draw), block_(static_cast<std::uint64_t>(tile) << 24U) {}

  /// At least `count` <= `generated_tile` new words, in whole groups. The next call overwrites
  /// them.
  template <class Bits>
  const Bits* words(std::int64_t count) {
    fill(bulk_, (count * std::int64_t{sizeof(Bits)} + group_bytes - 1) / group_bytes);
    return reinterpret_cast<const Bits*>(bulk_);
  }

  /// One new word.
  template <class Bits>
  Bits next() {
    if (used_ + sizeof(Bits) > sizeof(group_)) {
      fill(group_, 1);
      used_ = 0;
    }
    Bits word = 0;
    std::memcpy(&word, group_ + used_, sizeof(Bits));
    used_ += sizeof(Bits);
    return word;
  }

  /// Uniform over (0, 1).
  double uniform() { return (static_cast<double>(next<std::uint64_t>() >> 12U) + 0.5) * 0x1p-52; }

  /// Uniform over [0, range), by Lemire's multiplication. Redrawing a few products removes the
  /// bias.
  std::uint64_t below(std::uint64_t range) {
    __extension__ using Product = unsigned __int128;
    Product product = Product{next<std::uint64_t>()} * range;
    while (static_cast<std::uint64_t>(product) < range &&
           static_cast<std::uint64_t>(product) < -range % range) {
      product = Product{next<std::uint64_t>()} * range;
    }
    return static_cast<std::uint64_t>(product >> 64U);
  }

 private:
  void fill(void* words, std::int64_t groups) {
    random_kernels().philox(words, groups, seed_, block_, draw_);
    block_ += static_cast<std::uint64_t>(groups * group_blocks);
  }

  alignas(64) std::byte bulk_[generated_tile * sizeof(std::uint64_t)];
  alignas(64) std::byte group_[group_bytes];
  std::size_t used_ = group_bytes;
  std::uint64_t seed_;
  std::uint64_t draw_;
  std::uint64_t block_;
};

/// Makes `count` <= `generated_tile` samples.
using Sampler = FunctionRef<void(Stream& stream, void* samples, std::int64_t count)>;

/// Fills `out` with samples that `sampler` makes as `dtype`, and counts the draw. `cost` is the
/// time per sample, in additions. Throws, naming `op`, if `out` is not writable.
void draw_into(std::string_view op, const NDArray& out, std::uint64_t seed, std::uint64_t& draws,
               DType dtype, int cost, Sampler sampler);

}  // namespace nd::detail
