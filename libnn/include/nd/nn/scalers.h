#pragma once

#include <nd/core/array_map.h>
#include <nd/core/ndarray.h>

// Scalers shift and scale each feature. The features lie along one axis, and every other position
// is an example; a vector is N examples of one feature. Masks are as for losses: one of a rank less
// than the data is per example, one of the same rank broadcasts, and what is masked out is absent.

namespace nd::nn {

/// What every scaler does once it is fitted.
class ND_API Scaler {
 public:
  virtual ~Scaler() = default;

  /// The scaled data, with 0 where `mask` is 0. Floats keep their dtype and integers give f32.
  /// `out` may be `x`. A vector with one value for each feature is one example. Throws ValueError
  /// if a feature has had no examples.
  NDArray transform(const NDArray& x, const NDArray& mask = {}, Out out = {}) const;
  /// Undoes `transform`.
  NDArray revert(const NDArray& y, const NDArray& mask = {}, Out out = {}) const;

  /// A copy of the options and statistics, which `nd::save_all` can write.
  [[nodiscard]] virtual ArrayMap state() const = 0;
  /// Becomes the scaler that gave `state`. Throws ValueError, changing nothing, if no scaler of
  /// this kind could have.
  virtual void load_state(const ArrayMap& state) = 0;

 protected:
  /// `y = (x - center) / divisor + offset`, by f64 vectors or by rank-0 arrays that serve any data.
  struct Mapping {
    NDArray center;
    NDArray divisor;
    double offset = 0;
    int axis = -1;
  };

  Scaler() = default;
  Scaler(const Scaler&) = default;
  Scaler& operator=(const Scaler&) = default;

  /// Its `center` is undefined while some feature has had no examples.
  Mapping mapping_;

 private:
  [[nodiscard]] NDArray apply(std::string_view op, bool reverts, const NDArray& x,
                              const NDArray& mask, Out out) const;
};

/// Options of a StandardScaler.
struct StandardOptions {
  int axis = -1;            ///< The feature axis. 1 for [N, C, H, W] and ND4J's [N, K, T].
  double least_stddev = 0;  ///< Divide by no less than this. ND4J uses 1e-5.
};

/// Gives each feature mean 0 and population standard deviation 1. A constant feature is only
/// shifted.
class ND_API StandardScaler final : public Scaler {
 public:
  explicit StandardScaler(const StandardOptions& options = {});
  /// A scaler with known statistics: two vectors with one value for each feature.
  StandardScaler(const NDArray& mean, const NDArray& stddev, const StandardOptions& options = {});

  /// Forgets earlier data, then calls `partial_fit`.
  StandardScaler& fit(const NDArray& x, const NDArray& mask = {});
  /// Adds a batch, whose mask values are weights. Throws ValueError, changing nothing, if an entry
  /// that counts is NaN or infinite.
  StandardScaler& partial_fit(const NDArray& x, const NDArray& mask = {});

  /// The statistics so far, as f64 vectors. They throw ValueError before any fit.
  [[nodiscard]] NDArray mean() const;
  /// The population standard deviation, likewise.
  [[nodiscard]] NDArray stddev() const;

  [[nodiscard]] ArrayMap state() const override;
  void load_state(const ArrayMap& state) override;

 private:
  void update_mapping();

  StandardOptions options_;
  NDArray weight_;
  NDArray mean_;
  NDArray squares_;  // of the deviations from the mean
};

/// Subtracts the ImageNet means that VGG16 was trained with from RGB values of 0 to 255.
[[nodiscard]] ND_API StandardScaler vgg16_scaler(int channel_axis = 1);

/// Options of a MinMaxScaler.
struct MinMaxOptions {
  double low = 0;
  double high = 1;
  int axis = -1;  ///< The feature axis.
};

/// Maps each feature's least value to `low` and its greatest to `high`. A constant feature goes to
/// `low`, as if its range were 1. Values outside the fitted range are not clipped.
class ND_API MinMaxScaler final : public Scaler {
 public:
  /// Starts unfitted.
  explicit MinMaxScaler(const MinMaxOptions& options = {});

  /// Forgets earlier data, then calls `partial_fit`.
  MinMaxScaler& fit(const NDArray& x, const NDArray& mask = {});
  /// Adds a batch. Throws ValueError, changing nothing, if an entry that counts is NaN or infinite.
  MinMaxScaler& partial_fit(const NDArray& x, const NDArray& mask = {});

  /// The extremes so far, as f64 vectors. They throw ValueError before any fit.
  [[nodiscard]] NDArray min() const;
  /// The greatest values, likewise.
  [[nodiscard]] NDArray max() const;

  [[nodiscard]] ArrayMap state() const override;
  void load_state(const ArrayMap& state) override;

 private:
  void update_mapping();

  MinMaxOptions options_;
  NDArray min_;
  NDArray max_;
};

/// Options of an ImageScaler.
struct ImageOptions {
  double low = 0;
  double high = 1;
  int bits = 8;   ///< Pixels run from 0 to 2^bits - 1.
  int axis = -1;  ///< The axis that a mask of one rank less lacks.
};

/// Maps pixel values to [low, high]. It needs no fit.
class ND_API ImageScaler final : public Scaler {
 public:
  /// Ready to transform.
  explicit ImageScaler(const ImageOptions& options = {});

  [[nodiscard]] ArrayMap state() const override;
  void load_state(const ArrayMap& state) override;

 private:
  ImageOptions options_;
};

}  // namespace nd::nn
