#pragma once

#include <optional>
#include <string_view>

#include "validation/tensor.h"

namespace nd::validation {

/// What is awkward about a trial's arrays.
enum class Layout : std::uint8_t {
  c,
  f,
  transposed,  ///< The last two axes are exchanged in memory.
  permuted,
  block,  ///< Cut from the middle of a larger array, and not aligned.
  stepped,
  reversed,
  broadcast,  ///< Some axes of an input have stride 0.
  unit_axes,
  rank0,
  empty,
  overlap,  ///< `Trial::output_over` shares memory with an input.
};

/// The values that an input is drawn from. A range wider than 1000 is drawn across magnitudes.
struct Domain {
  double low = -2;
  double high = 2;
  /// Mix in NaN, infinities, zeros, subnormals and the dtype's extremes, whatever the range.
  bool special = false;
  bool whole = false;          ///< Only whole numbers, so that there are ties.
  std::optional<DType> dtype;  ///< By default the trial's.
};

/// How far a result may be from its reference. By default it must be the reference rounded to its
/// dtype. Integers are always exact, and NaN and infinities match only themselves.
struct Tolerance {
  /// In units of the last place of the result's dtype, at the magnitude of the reference or at
  /// `scale` if that is larger.
  double ulp = 0;
  Real scale = 0;
  /// A scale for each element, which broadcasts. An infinite one leaves the element unchecked.
  const Tensor* scales = nullptr;
  Real absolute = 0;          ///< A difference that always passes: the reference's own error.
  bool signed_zeros = false;  ///< Whether -0 differs from 0.
};

/// One run of a row, in one dtype and layout. It makes the inputs and judges the results. Every
/// choice comes from the seed. Afterwards the runner checks that only outputs were written to.
class Trial {
 public:
  struct State;
  explicit Trial(State& state) : state_(state) {}

  /// @name What is under test
  /// @{
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Layout layout() const;
  /// True in the few trials that should be big enough for threads.
  [[nodiscard]] bool is_large() const;
  /// True in the third of trials that should use special values, if the op takes them.
  [[nodiscard]] bool wants_special() const;
  /// @}

  /// @name Choices
  /// @{
  /// A shape whose size is near a vector or tile edge, or about 60,000 in a large trial. It has
  /// rank 0, unit axes or no elements if the layout asks for that.
  [[nodiscard]] Shape shape(int least_rank = 0, int most_rank = 5);
  /// One extent: up to `small`, often near a vector edge; from `large / 2` to `large` in a large
  /// trial. It may be 0 in the empty layout.
  [[nodiscard]] std::int64_t extent(std::int64_t small = 20, std::int64_t large = 96);
  /// An integer from `low` to `high`, both included.
  [[nodiscard]] std::int64_t integer(std::int64_t low, std::int64_t high);
  /// A number from `low` to `high`.
  [[nodiscard]] double real(double low, double high);
  /// True half of the time.
  [[nodiscard]] bool coin() { return integer(0, 1) == 1; }
  /// An axis of an array of `rank`, counted from the front.
  [[nodiscard]] int axis(int rank) { return static_cast<int>(integer(0, rank - 1)); }
  /// Values that the dtype holds exactly, to shape by hand and then pass to `input`.
  [[nodiscard]] Tensor draw(const Shape& shape, const Domain& domain = {});
  /// @}

  /// @name Arrays
  /// The first has the layout under test. Each later one has it too, or any other.
  /// @{
  /// An array of random values, which the op must leave alone.
  [[nodiscard]] NDArray input(const Shape& shape, const Domain& domain = {});
  /// An array of `values`, rounded to the dtype, which the op must leave alone.
  [[nodiscard]] NDArray input_of(const Tensor& values, std::optional<DType> dtype = {});
  /// An array of `values` that the op may change in place.
  [[nodiscard]] NDArray in_place(const Tensor& values, std::optional<DType> dtype = {});
  /// An array for the op to fill. It holds NaN or junk.
  [[nodiscard]] NDArray output(const Shape& shape, std::optional<DType> dtype = {});
  /// As `output`, but in the overlap layout it shares memory with `input`. Read `input` first.
  [[nodiscard]] NDArray output_over(const NDArray& input, const Shape& shape,
                                    std::optional<DType> dtype = {});
  /// @}

  /// Returns `op()`. nd-bench times the first such call of a row, on large dense inputs.
  template <class Op>
  auto call(const Op& op) {
    offer_for_timing([&]() -> NDArray {
      if constexpr (std::is_same_v<decltype(op()), NDArray>) {
        return op();
      } else {
        static_cast<void>(op());
        return {};
      }
    });
    return op();
  }

  /// @name Verdicts
  /// Each ends the trial if it does not hold. `what` names the result in the report.
  /// @{
  /// `got` has the shape of `wanted`, and its values.
  void expect(const NDArray& got, const Tensor& wanted, const Tolerance& tolerance = {},
              std::string_view what = "result");
  /// The same for values worked out from results, such as the product of two factors. Units of the
  /// last place are those of the trial's dtype.
  void expect(const Tensor& got, const Tensor& wanted, const Tolerance& tolerance = {},
              std::string_view what = "result");
  /// The same for one number.
  void expect(Real got, Real wanted, const Tolerance& tolerance = {},
              std::string_view what = "result");
  /// `got` has `dtype`.
  void expect_dtype(const NDArray& got, DType dtype);
  /// A property that is not a value, such as being a view. It does not count as a comparison.
  void require(bool holds, std::string_view rule);
  /// @}

  /// Adds a choice, such as "axis" and 2, to the report of a failure.
  void note(std::string_view name, std::string_view value);
  void note(std::string_view name, double value);

 private:
  void offer_for_timing(FunctionRef<NDArray()> op);

  State& state_;
};

}  // namespace nd::validation
