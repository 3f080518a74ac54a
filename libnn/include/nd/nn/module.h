#pragma once

#include <nd/core/array_map.h>
#include <nd/core/function_ref.h>
#include <nd/nn/variable.h>
#include <nd/parameters.h>
#include <nd/random.h>

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace nd::nn {

/// Options of `Module::add_parameter`.
struct ParameterOptions {
  bool row_sparse = false;  ///< Updaters step only the rows that `embedding` looked up.
};

/// A layer or a whole network: a forward pass, and the parameters and child modules that it uses.
///
///   class Residual : public nn::Module {
///    public:
///     explicit Residual(Random& rng) : inner_(add("inner", nn::Dense(64, 64, rng))) {}
///     nn::Variable forward(const nn::Variable& x) override { return x + nn::relu(inner_(x)); }
///
///    private:
///     nn::Dense& inner_;
///   };
///
/// A module starts in training mode, with f32 parameters. It can be moved but not copied.
class ND_API Module {
 public:
  virtual ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  Module& operator=(Module&&) = delete;

  /// @name Running
  /// @{

  /// The forward pass.
  [[nodiscard]] virtual Variable forward(const Variable& x) = 0;
  /// The forward pass on padded sequences. `mask` is [batch, time], and 0 marks padding. The
  /// default throws ValueError: ignoring a mask would let padding into the results.
  [[nodiscard]] virtual Variable forward_masked(const Variable& x, const NDArray& mask);
  /// True if the output has no time axis, so that a mask goes no further.
  [[nodiscard]] virtual bool ends_sequence() const { return false; }

  /// `forward`, or `forward_masked` if a mask is given.
  [[nodiscard]] Variable operator()(const Variable& x) { return forward(x); }
  [[nodiscard]] Variable operator()(const Variable& x, const NDArray& mask) {
    return mask.defined() ? forward_masked(x, mask) : forward(x);
  }
  /// The output in inference mode, with nothing recorded. The modes are left as they were.
  [[nodiscard]] NDArray predict(const NDArray& x, const NDArray& mask = {});

  /// Puts this module and those inside it in training mode, or with `false` in inference mode.
  void train(bool is_training = true);
  /// `train(false)`: dropout is off and BatchNorm uses its running statistics.
  void eval() { train(false); }
  /// False in inference mode, and during `predict`.
  [[nodiscard]] bool is_training() const;

  /// Makes dropout, here and inside, draw from `rng`, which must outlive its use. Otherwise each
  /// such layer has a generator of its own, split from the one that it was built with.
  void use_random(Random& rng);

  /// @}
  /// @name Training
  /// @{

  /// Every parameter of this module and of those inside it, for `updater.step`. The first call
  /// moves them into the set's flat arrays. After `to` or a new layer, the next call lays them out
  /// anew. Throws ValueError once an enclosing module holds them: freeze the others instead.
  [[nodiscard]] ParameterSet& parameters();
  /// Sets the gradients to those of `loss`: `zero_grad()` and `loss.backward()`, but without the
  /// pass that zeroes.
  void backward(const Variable& loss);
  /// Sets every gradient to 0.
  void zero_grad() { parameters().zero_gradients(); }
  /// Stops or resumes computing and stepping the gradients of this module and of those inside it.
  void set_frozen(bool frozen = true);
  /// Converts the parameters and floating buffers to f32 or f64. Throws DTypeError for others.
  void to(DType dtype);

  /// @}
  /// @name Saving and describing
  /// @{

  /// Row-major copies of the parameters and buffers, under the names of PyTorch's `state_dict`.
  [[nodiscard]] ArrayMap state() const;
  /// Copies in such a state, converting its dtypes. Throws ValueError for a missing or unknown name
  /// and ShapeError for a wrong shape, before anything is written.
  void load_state(const ArrayMap& state);

  /// One line about this module, such as "Dense(784 -> 256, relu)".
  [[nodiscard]] virtual std::string describe() const { return "Module"; }
  /// A table of the modules inside, with their parameters' shapes and counts.
  [[nodiscard]] std::string summary() const;

  /// @}

 protected:
  Module();
  Module(Module&&) noexcept;

  /// Takes over a child, and returns a reference that lasts as long as this module, even if it is
  /// moved. Here and below, a name that is empty, taken or has a dot in it is a ValueError.
  template <std::derived_from<Module> Child>
  Child& add(std::string name, Child child) {
    return static_cast<Child&>(add(std::move(name), std::make_unique<Child>(std::move(child))));
  }
  Module& add(std::string name, std::unique_ptr<Module> child);

  /// Makes a parameter from a copy of an array, in the same axis order. Given a Variable that is
  /// a parameter already, it ties the two names to one array.
  Variable add_parameter(std::string name, const Variable& initial, ParameterOptions options = {});
  /// Makes a part of `state()` that is not trained, from a copy of an array.
  Variable add_buffer(std::string name, const NDArray& initial);

  /// Gives this module a generator of its own, split from `rng`.
  void seed(Random& rng) { own_random_ = rng.split(); }
  /// The generator to draw from. Throws ValueError without `seed` or `use_random`.
  [[nodiscard]] Random& random();

  /// The children, in the order in which they were added.
  [[nodiscard]] std::size_t child_count() const;
  /// The child that was added as number `index`, from 0.
  [[nodiscard]] Module& child(std::size_t index) const;

 private:
  struct Entry;
  struct Child;
  using EntryVisitor = FunctionRef<void(const std::string&, const Entry&)>;

  void claim(const std::string& name);
  void gather();
  void each_module(FunctionRef<void(Module&)> visit);
  void each_entry(const std::string& prefix, EntryVisitor visit) const;
  void list(const std::string& name, int depth, std::vector<std::string>& cells) const;

  std::vector<Entry> entries_;
  std::vector<Child> children_;
  std::shared_ptr<ParameterSet> set_;
  ParameterSet
      handle_;  ///< What `parameters()` refers to, so that a new set leaves nothing dangling.
  std::vector<Variable> gathered_;
  std::optional<Random> own_random_;
  Random* given_random_ = nullptr;
  bool is_training_ = true;
  bool is_held_by_parent_ = false;
};

/// Modules applied one after the other, and named "0", "1", ... A mask goes to each of them, up to
/// the first that ends the sequence.
class ND_API Sequential : public Module {
 public:
  /// Takes the layers over, and names them "0", "1", ...
  template <std::derived_from<Module>... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  /// Adds a layer at the end, and returns it.
  template <std::derived_from<Module> Layer>
  Layer& append(Layer layer) {
    return add(std::to_string(size()), std::move(layer));
  }
  Module& append(std::unique_ptr<Module> layer) {
    return add(std::to_string(size()), std::move(layer));
  }

  /// The number of layers.
  [[nodiscard]] std::size_t size() const { return child_count(); }
  /// A layer. Throws IndexError.
  [[nodiscard]] Module& operator[](std::size_t index) const { return child(index); }

  Variable forward(const Variable& x) override { return forward_masked(x, {}); }
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] bool ends_sequence() const override;
  [[nodiscard]] std::string describe() const override { return "Sequential"; }
};

}  // namespace nd::nn
