#pragma once

#include <nd/core/array_map.h>
#include <nd/core/settings.h>
#include <nd/parameters.h>
#include <nd/updaters/schedule.h>

#include <limits>
#include <memory>

namespace nd::updaters {

/// As a bound or a threshold, none.
inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// What any updater can do around its formula, in the order in which it happens. Each member is
/// also a setting of the same name.
struct Stages {
  bool skip_nonfinite = false;          ///< Skips a step if a gradient holds NaN or infinity.
  double gradient_scale = 1;            ///< Multiplies the gradient.
  bool normalize = false;               ///< Divides each array's gradient by its 2-norm.
  double clip_norm = unbounded;         ///< The most that each array's gradient 2-norm may be.
  double clip_global_norm = unbounded;  ///< The same for all the gradients of a step together.
  double clip_value = unbounded;        ///< The most that each element's magnitude may be.
  double l1 = 0;                        ///< Adds `l1 * sign(w)` to the gradient.
  double l2 = 0;                        ///< Adds `l2 * w` to the gradient.
  double learning_rate_scale = 1;       ///< Multiplies the learning rate, scheduled or not.
  double decoupled_decay = 0;           ///< Adds `learning_rate * decay * w` to the update.
  double min_value = -unbounded;        ///< A floor for the parameters; 0 is ND4J's NonNegative.
  double max_value = unbounded;         ///< A ceiling for the parameters.
};

/// Rescales parameters after each step, so that their 2-norms over `axes` lie between two bounds.
/// Equal bounds of 1 are ND4J's UnitNorm. Parameters whose norm is 0 stay as they are.
struct NormConstraint {
  double min = 0;
  double max = unbounded;
  Axes axes = {};   ///< By default all, which gives one norm for the array.
  double rate = 1;  ///< The part of the way to the bound that each step goes.
};

/// Some of the arrays of a step, with settings of their own. They follow the updater in the rest.
struct Group {
  /// Shell patterns for the names of a ParameterSet, such as "*.bias".
  std::vector<std::string> names = {};
  /// Positions in the list of arrays, or among the segments.
  std::vector<std::size_t> positions = {};
  Settings settings = {};
  /// Another updater's name, if the group is to use its formula.
  std::string updater = {};
  std::vector<NormConstraint> constraints = {};
};

/// What a step did.
struct StepReport {
  /// True if `skip_nonfinite` left parameters, state and iteration as they were.
  bool skipped = false;
  /// The 2-norm of all gradients, scaled and not yet clipped. NaN unless a stage had to measure it.
  double gradient_norm = std::numeric_limits<double>::quiet_NaN();
};

struct Rule;

/// Turns gradients into changes of parameters. Get one from `make` or from builtin.h.
///
/// Its state belongs to the arrays of its first call, so pass all of a model in each call. Every
/// call to `step`, `step_rows` or `apply` is one iteration. A refused call changes nothing. One
/// thread at a time may use an updater.
class ND_API Updater {
 public:
  Updater(Updater&& other) noexcept;
  Updater& operator=(Updater&& other) noexcept;
  ~Updater();

  /// @name Steps
  /// Arrays are floating-point and of any layout, and a gradient has its parameters' shape.
  /// @{

  /// Updates `parameters` and the state in one pass. The gradient is only read.
  StepReport step(const NDArray& parameters, const NDArray& gradient);
  /// The same for several arrays, which must not share elements.
  StepReport step(std::span<const NDArray> parameters, std::span<const NDArray> gradients);
  /// The same for a set. Frozen segments, and untouched rows of row-sparse ones, are left alone.
  StepReport step(const ParameterSet& parameters);

  /// Steps only the rows of `table` that `indices` names. `rows` holds a gradient row for each
  /// index, and those of a repeated index add up. Throws IndexError for an index outside the table.
  StepReport step_rows(const NDArray& table, const NDArray& indices, const NDArray& rows);

  /// Overwrites `gradient` with the update that the caller is to subtract: 0 for a skipped step.
  /// Throws ValueError if there are constraints, or a decay, which needs the parameters.
  StepReport apply(const NDArray& gradient);
  /// The same, reading `parameters` for L1, L2 and weight decay.
  StepReport apply(const NDArray& gradient, const NDArray& parameters);

  /// @}
  /// @name Settings
  /// `group` is what `add_group` returned, or 0 for the updater itself. An unknown name or a value
  /// out of range throws ValueError.
  /// @{

  /// The name under which `make` knows it.
  [[nodiscard]] const std::string& name() const;
  /// Every setting, with the value that the next step will use.
  [[nodiscard]] Settings settings(std::size_t group = 0) const;
  /// The value of one setting that the next step will use.
  [[nodiscard]] double get(std::string_view setting, std::size_t group = 0) const;
  /// Gives a setting a number or a schedule, in place of what it had.
  void set(std::string_view setting, const Schedule& value, std::size_t group = 0);
  /// Adds a group and returns its number. An array belongs to the first group that names it. A name
  /// or position that matches no array makes the next step throw ValueError.
  std::size_t add_group(const Group& group);
  /// Constrains every array. See `Group::constraints` for only some.
  void add_constraint(const NormConstraint& constraint);

  /// @}
  /// @name Time
  /// @{

  /// The number of steps taken. Schedules and bias corrections follow it.
  [[nodiscard]] std::int64_t iteration() const;
  void set_iteration(std::int64_t iteration);
  /// What `set_epoch` last set; at first 0. Only schedules and plugins read it.
  [[nodiscard]] std::int64_t epoch() const;
  void set_epoch(std::int64_t epoch);
  /// The number of steps that `skip_nonfinite` has skipped.
  [[nodiscard]] std::int64_t skipped_steps() const;

  /// @}
  /// @name State
  /// One flat array of blocks, such as [m, v], each with one element for every parameter. It is f64
  /// for f64 parameters and otherwise f32. f16 and bf16 add a last block, of master weights.
  /// @{

  /// The elements of state for `count` parameters of `dtype`. For a set, pass `values().size()`.
  [[nodiscard]] std::int64_t state_size(std::int64_t count, DType dtype = f32) const;
  /// Keeps the state in `view` from now on, and goes on from what it holds: zeros for a fresh
  /// start. A wrong size or dtype is refused here if the parameters are known, else by the step.
  void set_state_view(const NDArray& view);
  /// The state itself, not a copy. It is empty before the first step, unless a view was given.
  /// Steps of parameters that are not row-major are faster if neither of these two is called.
  [[nodiscard]] NDArray state_view() const;

  /// A copy of all that a run changes: state, iteration, epoch and the numbers given to `set`.
  [[nodiscard]] ArrayMap state() const;
  /// Goes on from a `state()` of an updater that was made in the same way. Throws ValueError,
  /// changing nothing, if it is another updater's, of another format version, or damaged.
  void load_state(const ArrayMap& saved);

  /// @}

 private:
  friend struct Rule;
  struct Parts;
  explicit Updater(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

/// A built-in or plugin updater by name. Names ignore letter case. Throws ValueError for an unknown
/// name or setting, or a value out of range.
///
///   make("adam", {{"learning_rate", 0.01}, {"clip_global_norm", 1}})
[[nodiscard]] ND_API Updater make(std::string_view name, const Settings& settings = {});

/// The names that `make` knows: the built-in ones, then those of plugins.
[[nodiscard]] ND_API std::vector<std::string> names();

}  // namespace nd::updaters
