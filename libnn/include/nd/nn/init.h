#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>
#include <nd/core/settings.h>

#include <memory>

namespace nd {
class Random;
}

/// First values for weights. Every scheme returns a new row-major array, and throws DTypeError
/// unless the dtype is a float. Below, I is the fan-in and O the fan-out, N(v) is a normal
/// distribution of variance v, and U(b) is uniform between -b and b.
namespace nd::nn::init {

/// How many inputs reach each output of a layer, and how many outputs each input reaches.
struct Fans {
  double in = 0;
  double out = 0;
};

/// The fans of a matrix [in, out], of a convolution kernel [out, in, extents...] that moves by
/// `stride`, or of a vector, whose length is both.
[[nodiscard]] ND_API Fans fans(const Shape& shape, const Strides& stride = {});

/// Options of every scheme.
struct Options {
  double gain = 1;  ///< Multiplies the weights.
  DType dtype = f32;
  Fans fans = {};  ///< A fan left at 0 is that of `fans(shape)`.
};

/// Zeros.
[[nodiscard]] ND_API NDArray zero(const Shape& shape, const Options& options = {});
/// Ones.
[[nodiscard]] ND_API NDArray ones(const Shape& shape, const Options& options = {});
/// The weights that pass their input on: a square matrix, or a convolution kernel with odd extents
/// and as many outputs as inputs. Throws ShapeError for any other shape.
[[nodiscard]] ND_API NDArray identity(const Shape& shape, const Options& options = {});

/// N(1 / I). By name it is also "normal" and "xavier_fan_in".
[[nodiscard]] ND_API NDArray lecun_normal(const Shape& shape, Random& rng,
                                          const Options& options = {});
/// U(sqrt(3 / I)).
[[nodiscard]] ND_API NDArray lecun_uniform(const Shape& shape, Random& rng,
                                           const Options& options = {});
/// U(1 / sqrt(I)).
[[nodiscard]] ND_API NDArray uniform(const Shape& shape, Random& rng, const Options& options = {});
/// N(2 / (I + O)).
[[nodiscard]] ND_API NDArray xavier(const Shape& shape, Random& rng, const Options& options = {});
/// U(sqrt(6 / (I + O))).
[[nodiscard]] ND_API NDArray xavier_uniform(const Shape& shape, Random& rng,
                                            const Options& options = {});
/// N(1 / (shape[0] + shape[1])).
[[nodiscard]] ND_API NDArray xavier_legacy(const Shape& shape, Random& rng,
                                           const Options& options = {});
/// U(4 * sqrt(6 / (I + O))).
[[nodiscard]] ND_API NDArray sigmoid_uniform(const Shape& shape, Random& rng,
                                             const Options& options = {});
/// N(2 / I): He's scheme.
[[nodiscard]] ND_API NDArray relu(const Shape& shape, Random& rng, const Options& options = {});
/// U(sqrt(6 / I)).
[[nodiscard]] ND_API NDArray relu_uniform(const Shape& shape, Random& rng,
                                          const Options& options = {});

/// Which fan `variance_scaling` divides by.
enum class Fan : std::uint8_t { in, out, average };

/// What `variance_scaling` draws from. A truncated normal is cut at two standard deviations, and
/// widened to make up for the variance that this takes away.
enum class Distribution : std::uint8_t { normal, truncated_normal, uniform };

/// The rule of `variance_scaling`.
struct Scaling {
  double scale = 1;
  Fan fan = Fan::in;
  Distribution distribution = Distribution::truncated_normal;
};

/// Draws of mean 0 and variance `scale / fan`.
[[nodiscard]] ND_API NDArray variance_scaling(const Shape& shape, Random& rng,
                                              const Scaling& scaling, const Options& options = {});

/// How `orthogonal` turns Gaussian draws into orthogonal weights. Neither favours any direction.
enum class Factorization : std::uint8_t {
  svd,  ///< U times Vt, of a thin SVD.
  qr,   ///< Q, with the signs of R's diagonal. It is faster.
};

/// Options of `orthogonal`.
struct OrthogonalOptions {
  double gain = 1;  ///< Multiplies the weights.
  DType dtype = f32;
  NDArray row_gains = {};  ///< If given, a further gain for each of the `shape[0]` rows.
  Factorization method = Factorization::svd;
};

/// Weights whose rows are orthonormal or, if they are too many, whose columns are. A row is all
/// that shares an index on axis 0, such as one filter of a convolution. Throws ShapeError below
/// rank 2.
[[nodiscard]] ND_API NDArray orthogonal(const Shape& shape, Random& rng,
                                        const OrthogonalOptions& options = {});

}  // namespace nd::nn::init

namespace nd::nn {

/// A scheme that is chosen at run time.
class ND_API Initializer {
 public:
  /// Your own distribution: `draw(shape, rng)` returns the weights before gain and dtype.
  template <class Draw>
    requires std::is_invocable_r_v<NDArray, const Draw&, const Shape&, Random&>
  explicit Initializer(Draw draw)
      : Initializer([draw = std::move(draw)](const Shape& shape, Random& rng,
                                             const init::Options& options) {
          return finish(draw(shape, rng), shape, options);
        }) {}

  /// Any function with the signature of `operator()`, such as `init::xavier`.
  template <class Scheme>
    requires std::is_invocable_r_v<NDArray, const Scheme&, const Shape&, Random&,
                                   const init::Options&>
  Initializer(Scheme scheme)
      : owner_(std::make_shared<Scheme>(std::move(scheme))),
        scheme_(*static_cast<const Scheme*>(owner_.get())) {}

  /// New weights.
  [[nodiscard]] NDArray operator()(const Shape& shape, Random& rng,
                                   const init::Options& options = {}) const {
    return scheme_(shape, rng, options);
  }

 private:
  static NDArray finish(const NDArray& draws, const Shape& shape, const init::Options& options);

  std::shared_ptr<const void> owner_;
  FunctionRef<NDArray(const Shape&, Random&, const init::Options&)> scheme_;
};

/// The scheme called `name`, in which letter case and underscores do not count. Every scheme takes
/// "gain". Throws ValueError for an unknown name or parameter, listing the known ones.
///
///   initializer("var_scaling_uniform_fan_avg", {{"scale", 2}})({784, 256}, rng)
[[nodiscard]] ND_API Initializer initializer(std::string_view name, const Settings& settings = {});

/// The name of every built-in scheme, without aliases.
[[nodiscard]] ND_API std::vector<std::string> initializer_names();

}  // namespace nd::nn
