#pragma once

#include <nd/nn/variable.h>

#include <initializer_list>
#include <string_view>

// Differentiable functions of your own. The built-in ones are written the same way.

namespace nd::nn {

/// An array kept for the backward pass. It shares the memory, and notices the library's writes.
class ND_API Saved {
 public:
  Saved() = default;
  /// Keeps `value`, and notes its version.
  explicit Saved(NDArray value) : value_(std::move(value)), version_(value_.version()) {}

  /// The array. Throws ValueError if it was written to, through any view, since it was saved.
  const NDArray& operator*() const {
    if (value_.version() != version_) fail_changed();
    return value_;
  }
  const NDArray* operator->() const { return &**this; }

 private:
  [[noreturn]] void fail_changed() const;

  NDArray value_;
  std::uint64_t version_ = 0;
};

/// What a backward function works with. Inputs are numbered in the order given to `record`.
class ND_API Backward {
 public:
  /// The gradient of the output, in its shape and dtype. Its memory may be shared, so never write
  /// to it; moving it into an element-wise op reuses the memory when that is safe.
  [[nodiscard]] NDArray& gradient() { return gradient_; }

  /// True if the input's gradient is needed.
  [[nodiscard]] bool wants(std::size_t input) const;

  /// Adds to the input's gradient, if that is needed. `gradient` is summed over the axes along
  /// which the input was broadcast, and cast. Throws ShapeError if it does not fit.
  void add(std::size_t input, NDArray gradient);

  /// @name Writing in place
  /// For a wanted input these give its gradient's own memory, which saves `add`'s pass.
  /// @{

  /// Where a gradient goes. It has the input's shape and dtype, and any layout.
  struct Slot {
    NDArray array;
    bool is_blank;  ///< If so, fill it without reading it. Otherwise add to it.
  };
  [[nodiscard]] Slot slot(std::size_t input);
  /// The gradient so far, to be added to. A blank one is zeroed first.
  [[nodiscard]] NDArray total(std::size_t input);
  /// Adds `values[i]` to row `rows[i]`. Of a row-sparse parameter, only those count as touched.
  void add_rows(std::size_t input, const NDArray& rows, const NDArray& values);

  /// @}

 private:
  friend struct detail::Graph;

  Backward(detail::Node& node, NDArray gradient) : node_(node), gradient_(std::move(gradient)) {}
  [[nodiscard]] detail::Node& wanted(std::size_t input) const;

  detail::Node& node_;
  NDArray gradient_;
};

namespace detail {

struct Rule {
  virtual ~Rule() = default;
  virtual void apply(Backward& backward) const = 0;
};

template <class Function>
struct RuleOf final : Rule {
  Function function;

  explicit RuleOf(Function&& given) : function(std::move(given)) {}
  void apply(Backward& backward) const override { function(backward); }
};

ND_API bool is_recorded(std::span<const Term> inputs);
ND_API Variable attach(std::string_view name, NDArray&& value, std::span<const Term> inputs,
                       std::unique_ptr<const Rule> rule);

}  // namespace detail

/// True if an op on `inputs` would be recorded: one of them requires a gradient, outside NoGrad.
[[nodiscard]] inline bool is_recorded(std::initializer_list<Term> inputs) {
  return detail::is_recorded({inputs.begin(), inputs.size()});
}

/// The Variable that holds `value`, which was computed from `inputs`. During the backward pass,
/// `backward(Backward&)` is called once to pass the gradient on, and is then destroyed. It runs
/// under NoGrad, so there are no second derivatives.
///
///   Variable cube(const Variable& x) {
///     return record("cube", nd::pow(x.value(), 3), {x}, [x = Saved(x.value())](Backward& b) {
///       b.add(0, 3 * nd::square(*x) * b.gradient());
///     });
///   }
template <class Function>
[[nodiscard]] Variable record(std::string_view name, NDArray value, std::span<const Term> inputs,
                              Function backward) {
  if (!is_floating(value.dtype()) || !detail::is_recorded(inputs)) return {std::move(value)};
  return detail::attach(
      name, std::move(value), inputs,
      std::unique_ptr<const detail::Rule>(new detail::RuleOf<Function>(std::move(backward))));
}

template <class Function>
[[nodiscard]] Variable record(std::string_view name, NDArray value,
                              std::initializer_list<Term> inputs, Function backward) {
  return record(name, std::move(value), std::span(inputs.begin(), inputs.size()),
                std::move(backward));
}

}  // namespace nd::nn
