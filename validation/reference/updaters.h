#pragma once

#include <map>
#include <string>

#include "validation/tensor.h"

namespace nd::validation {

/// An updater as its paper and torch.optim's manual write it, one element at a time.
class ReferenceUpdater {
 public:
  /// `settings` must hold every hyper-parameter that the formula reads.
  ReferenceUpdater(std::string name, std::map<std::string, Real> settings, const Shape& shape);

  /// Advances one step, and returns what is to be subtracted from `parameters`.
  [[nodiscard]] Tensor update(const Tensor& parameters, Tensor gradient);

  /// Infinite where a sign was taken of something so near 0 that rounding decides it; else 0.
  [[nodiscard]] const Tensor& doubts() const { return doubts_; }

 private:
  [[nodiscard]] Real setting(const std::string& name) const;
  void shape_gradient(const Tensor& parameters, Tensor& gradient) const;
  void apply_classic(Tensor& gradient);
  void apply_adam_family(Tensor& gradient);
  void apply_muon(Tensor& gradient);

  std::string name_;
  std::map<std::string, Real> settings_;
  Tensor m_, v_, largest_, doubts_;
  Real step_ = 0;
  Real beta1_power_ = 1;
  Real beta2_power_ = 1;
  Real momentum_product_ = 1;
};

}  // namespace nd::validation
