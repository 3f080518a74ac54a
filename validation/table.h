#pragma once

#include <functional>
#include <span>
#include <string>

#include "validation/trial.h"

// The case table: one row for each op. docs/validation.md shows how to write one.

namespace nd::validation {

/// The dtypes that a row is run in.
struct DTypes {
  std::uint32_t bits = 0;

  constexpr DTypes(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits |= 1U << static_cast<unsigned>(dtype);
  }
  [[nodiscard]] constexpr bool has(DType dtype) const { return (bits & DTypes{dtype}.bits) != 0; }
  friend constexpr DTypes operator|(DTypes a, DTypes b) {
    a.bits |= b.bits;
    return a;
  }
};
inline constexpr DTypes wide_floats{f32, f64};
inline constexpr DTypes floats{f16, bf16, f32, f64};
inline constexpr DTypes integers{i8, i16, i32, i64, u8, u16, u32, u64};
inline constexpr DTypes numbers = floats | integers;
inline constexpr DTypes every_dtype = numbers | DTypes{boolean};

/// The dtype that a result must have, given that of the inputs.
using ResultRule = DType (*)(DType);
constexpr DType gives_same(DType dtype) { return dtype; }
constexpr DType gives_bool(DType /*dtype*/) { return boolean; }
constexpr DType gives_index(DType /*dtype*/) { return i64; }
constexpr DType gives_float(DType dtype) { return is_floating(dtype) ? dtype : f64; }
constexpr DType gives_sum(DType dtype) {
  return is_floating(dtype) ? dtype : is_unsigned(dtype) ? u64 : i64;
}

/// The general row. Every other kind becomes one of these.
struct Case {
  /// The op's public name, with a suffix after a dot if it has several rows: "matmul.batched".
  std::string name;
  DTypes dtypes = wide_floats;
  /// Makes inputs, calls the op and compares it with a reference. It may return early from a trial
  /// that does not suit it, but a row that never compares a value fails.
  std::function<void(Trial&)> run;
  bool takes_empty = true;  ///< Whether it is run in the empty layout.
  double effort = 1;        ///< Scales the number of trials. Lower it for a slow reference.
  std::string covers;       ///< Other public names that `run` checks, with spaces between them.
  /// Checks the op on the given f32 values. Full depth feeds it the whole range.
  std::function<void(Trial&, const Tensor&)> sweep;
};

/// An element-wise op with its arity hidden.
struct ErasedOp {
  std::function<NDArray(const Operand*, Out)> call;
  bool takes_out = false;
  bool takes_numbers = false;
};

template <std::size_t, class T>
using Each = T;

/// An element-wise op: a function such as `nd::add`, or a lambda that takes one `const NDArray&`
/// for each input and, if it can, an `Out`.
template <std::size_t... K>
struct ElementwiseOp : ErasedOp {
  ElementwiseOp(NDArray (*op)(Each<K, Operand>..., Out))
      : ErasedOp{[op](const Operand* in, Out out) { return op(in[K]..., out); }, true, true} {}

  template <class Op>
    requires std::is_class_v<Op> && std::is_invocable_v<Op, Each<K, const NDArray&>..., Out>
  ElementwiseOp(Op op)
      : ErasedOp{[op](const Operand* in, Out out) { return op(*in[K].array()..., out); }, true} {}

  template <class Op>
    requires std::is_invocable_v<Op, Each<K, const NDArray&>...>
  ElementwiseOp(Op op)
      : ErasedOp{[op](const Operand* in, Out /*out*/) { return op(*in[K].array()...); }} {}
};

/// The row of an element-wise op with one input for each `K`.
template <std::size_t... K>
struct ElementwiseCase {
  std::string name;
  ElementwiseOp<K...> op;
  std::function<Real(Each<K, Real>...)> reference;
  /// Used instead for integer and bool results of such inputs. Its result is wrapped.
  Wide (*integer_reference)(Each<K, Wide>...) = nullptr;
  DTypes dtypes = floats;
  ResultRule result = gives_same;
  Domain domain = {-8, 8};  ///< Of every input, unless the next two say otherwise.
  std::optional<Domain> first_domain;
  std::optional<Domain> second_domain;
  /// Whether the reference holds outside the domain too, special values included.
  bool special = true;
  double max_ulp = 0;  ///< 0 is exact; a correctly rounded op has 0.5.
  Real scale = 0;      ///< See Tolerance.
  bool signed_zeros = false;
  /// For one input: `(x, upstream)` to the gradient. Checked by differences of `reference`.
  std::function<NDArray(const NDArray&, const NDArray&)> backward;
  double backward_ulp = 16;  ///< At the larger of the gradient and the upstream gradient.
};
using UnaryCase = ElementwiseCase<0>;
using BinaryCase = ElementwiseCase<0, 1>;
using TernaryCase = ElementwiseCase<0, 1, 2>;

/// The elements that reduce to one result, in row-major order.
using Lane = std::span<const Real>;

/// The sum of the magnitudes: the scale of a sum's rounding error.
[[nodiscard]] Real sum_of_magnitudes(Lane lane);
/// The mean of the magnitudes.
[[nodiscard]] Real mean_of_magnitudes(Lane lane);

/// A reduction: a function such as `nd::sum`, or a lambda of the same arguments, `Out` optional.
struct ReductionOp {
  using Signature = NDArray(const NDArray&, const Axes&, ReduceOptions, Out);

  std::function<Signature> call;
  bool takes_out = true;

  ReductionOp(Signature* op) : call(op) {}

  template <class Op>
    requires std::is_class_v<Op> && std::is_constructible_v<std::function<Signature>, Op>
  ReductionOp(Op op) : call(op) {}

  template <std::invocable<const NDArray&, const Axes&, ReduceOptions> Op>
  ReductionOp(Op op)
      : call([op](const NDArray& x, const Axes& axes, ReduceOptions options, Out /*out*/) {
          return op(x, axes, options);
        }),
        takes_out(false) {}
};

/// The row of a reduction. It is run over any set of axes, with and without `keepdims`.
struct ReductionCase {
  std::string name;
  ReductionOp op;
  Real (*reference)(Lane) = nullptr;
  /// Used instead for integer and bool results of such inputs. Its result is wrapped.
  Wide (*integer_reference)(Lane) = nullptr;
  DTypes dtypes = floats;
  ResultRule result = gives_same;
  Domain domain;
  /// Whether some inputs hold NaN and infinities, or for integers the dtype's extremes.
  bool special = true;
  double max_ulp = 0;
  Real (*scale)(Lane) = nullptr;  ///< See Tolerance.
  std::int64_t least_count = 0;   ///< Shorter lanes are not tried: 1 for an op with no identity.
  bool one_axis = false;          ///< Whether it takes only one axis, or all of them.
};

/// Rows, in the order they were added.
class Table {
 public:
  /// A row, and the family that added it.
  struct Row {
    std::string family;
    Case test;

    /// "family/name".
    [[nodiscard]] std::string path() const { return family + "/" + test.name; }
  };

  /// Every row of every family in the program, by family name.
  [[nodiscard]] static Table registered();

  /// Names the family of the rows that follow.
  void begin_family(std::string name) { family_ = std::move(name); }

  /// Each throws std::invalid_argument if the row lacks its op or reference.
  void add(Case row);
  void add(const ReductionCase& row);
  template <std::size_t... K>
  void add(const ElementwiseCase<K...>& row);

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

 private:
  std::string family_;
  std::vector<Row> rows_;
};

/// Registers a family of rows. Define one at namespace scope in each file of validation/cases/.
struct Family {
  Family(const char* name, void (*add_rows)(Table&));
};

}  // namespace nd::validation
