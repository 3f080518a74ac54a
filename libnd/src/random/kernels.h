#pragma once

#include <nd/core/api.h>

#include <cstdint>
#include <tuple>
#include <type_traits>

// The vectorised loops of nd::Random: Philox, and the transforms from its words to samples.

namespace nd::detail {

/// Words are made in groups of this many bytes on every target, so all targets see one stream.
inline constexpr std::int64_t group_bytes = 512;
/// The Philox blocks in a group.
inline constexpr std::int64_t group_blocks = group_bytes / 16;

/// The bits that one sample of a float or double takes.
template <class T>
using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// A sample becomes `shift + scale * sample`, held between `lowest` and `highest`.
struct Affine {
  double shift;
  double scale;
  double lowest;
  double highest;
};

/// Transforms to `count` samples of `T`. `words` holds whole groups.
template <class T>
struct RealKernels {
  using Transform = void (*)(T* out, const Word<T>* words, std::int64_t count,
                             const Affine& affine);

  Transform uniform;
  Transform normal;
  Transform log_normal;
  Transform exponential;
  /// Of `count` normal samples, a whole number of groups, keeps those in [low, high] before
  /// `affine`. Returns how many. `out` has room for all.
  std::int64_t (*normal_within)(T* out, const Word<T>* words, std::int64_t count, T low, T high,
                                const Affine& affine);
};

/// `low + word * range / 2^32`. If true, the low half of no product is below `threshold`. `words`
/// holds whole groups.
template <class T>
using IntegerKernel = bool (*)(T* out, const std::uint32_t* words, std::int64_t count, T low,
                               std::uint32_t range, std::uint32_t threshold);

struct RandomKernels {
  /// The Philox4x32-10 blocks of `groups` groups. The counter is `block`, then `draw`.
  void (*philox)(void* words, std::int64_t groups, std::uint64_t key, std::uint64_t block,
                 std::uint64_t draw);
  RealKernels<float> f32;
  RealKernels<double> f64;
  /// `value` where a word is below `threshold`, else 0, for elements of 1, 2, 4 and 8 bytes.
  void (*bernoulli[4])(void* out, const std::uint32_t* words, std::int64_t count,
                       std::uint32_t threshold, const void* value);
  std::tuple<IntegerKernel<std::int32_t>, IntegerKernel<std::int64_t>> integers;
};

/// Those of the active target. It is exported for the tests.
ND_API const RandomKernels& random_kernels();

}  // namespace nd::detail
