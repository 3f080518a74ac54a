#pragma once

#include <nd/core/ndarray.h>

#include <memory>

namespace nd::nn {

class Variable;

namespace detail {
struct Node;
struct Graph;
}  // namespace detail

/// An input of an element-wise op: a Variable, an array or a plain number. It only refers to them,
/// so it is a parameter type and is never stored.
class Term {
 public:
  /// From a Variable, or from an array or a number, which gets no gradient.
  Term(const Variable& variable);
  Term(const NDArray& array) : operand_(array) {}
  template <Element T>
  Term(T number) : operand_(number) {}

  /// The value, as the ops on arrays take it.
  [[nodiscard]] Operand operand() const { return operand_; }
  /// The Variable, or null for an array or a number.
  [[nodiscard]] const Variable* variable() const { return variable_; }

 private:
  Operand operand_;
  const Variable* variable_ = nullptr;
};

/// `a + b`. This and the following broadcast and promote as for arrays.
[[nodiscard]] ND_API Variable add(Term a, Term b);
/// `a - b`.
[[nodiscard]] ND_API Variable subtract(Term a, Term b);
/// `a * b`.
[[nodiscard]] ND_API Variable multiply(Term a, Term b);
/// `a / b`.
[[nodiscard]] ND_API Variable divide(Term a, Term b);
/// `-x`.
[[nodiscard]] ND_API Variable negative(const Variable& x);

/// Options of `Variable::backward`.
struct BackwardOptions {
  NDArray gradient = {};    ///< That of the result itself; needed unless it has one element.
  bool keep_graph = false;  ///< Keep the saved values, so that another backward pass may follow.
};

/// An array that remembers how it was computed, so that gradients can flow back to parameters.
///
///   Variable w = parameter(array({1.0, 2.0}));
///   sum(w * w).backward();  // w.grad() is [2, 4]
///
/// It is a handle, like NDArray. Threads may run forward passes on shared parameters at once;
/// backward passes that reach the same parameter must take turns.
class ND_API Variable {
 public:
  /// No value: it stands for an optional argument that is absent.
  Variable() = default;
  /// A constant, such as data. It shares `value`'s memory, and no gradient is computed for it.
  Variable(NDArray value) : value_(std::move(value)) {}

  /// The array. Writing to it is not recorded, and fails a backward pass that needs the old value.
  [[nodiscard]] const NDArray& value() const {
    return node_ != nullptr && parameter_value_ != nullptr ? *parameter_value_ : value_;
  }

  /// @name As for `value()`
  /// @{
  [[nodiscard]] bool defined() const { return value().defined(); }
  [[nodiscard]] const Shape& shape() const { return value().shape(); }
  [[nodiscard]] int rank() const { return value().rank(); }
  [[nodiscard]] std::int64_t size() const { return value().size(); }
  [[nodiscard]] std::int64_t dim(Int axis) const { return value().dim(axis); }
  [[nodiscard]] DType dtype() const { return value().dtype(); }
  /// @}
  /// The only element, converted to `T`. Throws ShapeError unless there is exactly one.
  template <Element T>
  [[nodiscard]] T item() const {
    return value().item<T>();
  }

  /// @name Gradients
  /// @{

  /// True for a parameter that is not frozen, and for what was recorded from one.
  [[nodiscard]] bool requires_grad() const;
  /// Adds the gradient of this value to every parameter that it depends on, and frees what was
  /// saved. Throws ValueError if nothing was recorded, if the graph was already freed, or if a
  /// saved value was changed in place; the parameters' gradients may then be incomplete.
  void backward(const BackwardOptions& options = {}) const;
  /// A parameter's gradient so far, as a view. Throws ValueError for anything but a parameter.
  [[nodiscard]] NDArray grad() const;
  /// Sets a parameter's gradient to 0. Throws ValueError for anything but a parameter.
  void zero_grad() const;
  /// Stops or resumes computing and stepping a parameter's gradient.
  void set_frozen(bool frozen = true) const;
  /// The same memory as a constant: gradients stop here.
  [[nodiscard]] Variable detach() const { return value(); }

  /// @}
  /// @name Views and casts
  /// Each does what NDArray's member of the same name does.
  /// @{

  template <class... Indices>
  [[nodiscard]] Variable operator()(const Indices&... indices) const {
    return slice(std::array<Index, sizeof...(Indices)>{Index(indices)...});
  }
  [[nodiscard]] Variable slice(std::span<const Index> indices) const;
  [[nodiscard]] Variable slice(Int axis, Index index) const;
  [[nodiscard]] Variable t() const;
  [[nodiscard]] Variable permute(const AxisList& axes) const;
  [[nodiscard]] Variable swap_axes(Int first, Int second) const;
  [[nodiscard]] Variable squeeze(const Axes& axes = {}) const;
  [[nodiscard]] Variable expand_dims(Int axis) const;
  [[nodiscard]] Variable broadcast_to(const Shape& shape) const;
  [[nodiscard]] Variable reshape(const Shape& shape) const;
  [[nodiscard]] Variable ravel() const { return reshape({-1}); }
  /// A cast to an integer dtype gives a constant.
  [[nodiscard]] Variable astype(DType dtype) const;
  [[nodiscard]] Variable as(DType wanted) const {
    return dtype() == wanted ? *this : astype(wanted);
  }

  /// @}
  /// @name Operators
  /// As friends, they are found only when an operand is a Variable. The compound forms rebind the
  /// handle to a new value, and write nothing in place.
  /// @{

  friend Variable operator+(Term a, Term b) { return add(a, b); }
  friend Variable operator-(Term a, Term b) { return subtract(a, b); }
  friend Variable operator*(Term a, Term b) { return multiply(a, b); }
  friend Variable operator/(Term a, Term b) { return divide(a, b); }
  friend Variable operator-(const Variable& x) { return negative(x); }
  Variable& operator+=(Term b) & { return *this = add(*this, b); }
  Variable& operator-=(Term b) & { return *this = subtract(*this, b); }
  Variable& operator*=(Term b) & { return *this = multiply(*this, b); }
  Variable& operator/=(Term b) & { return *this = divide(*this, b); }

  /// @}

  Variable(const Variable&) = default;
  Variable(Variable&&) noexcept = default;
  ~Variable() = default;
  /// Rebinds the handle. `v(0) = w` would change nothing, so it does not compile.
  Variable& operator=(const Variable&) & = default;
  Variable& operator=(Variable&&) & noexcept = default;

 private:
  friend struct detail::Graph;

  NDArray value_;
  std::shared_ptr<detail::Node> node_;
  // A parameter's value lies in its node, so that every handle follows it into a parameter set.
  const NDArray* parameter_value_ = nullptr;
};

inline Term::Term(const Variable& variable) : operand_(variable.value()), variable_(&variable) {}

/// A Variable whose gradient is wanted. It shares `value`'s memory until a module gathers it into a
/// parameter set. Throws DTypeError unless `value` is floating.
[[nodiscard]] ND_API Variable parameter(NDArray value);

/// While it lives, ops on this thread record nothing, and give constants.
class ND_API NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
};

}  // namespace nd::nn
