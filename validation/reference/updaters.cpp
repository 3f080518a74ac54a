#include "validation/reference/updaters.h"

#include <algorithm>
#include <cmath>

#include "validation/reference/matrices.h"

namespace nd::validation {
namespace {

Real sign_of(Real x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

Real norm_of(const Tensor& x) {
  Real squares = 0;
  for (const Real value : x.values) squares += value * value;
  return std::sqrt(squares);
}

bool has_decoupled_decay(const std::string& name) {
  return name == "adamw" || name == "adabelief" || name == "lion" || name == "muon";
}

}  // namespace

ReferenceUpdater::ReferenceUpdater(std::string name, std::map<std::string, Real> settings,
                                   const Shape& shape)
    : name_(std::move(name)),
      settings_(std::move(settings)),
      m_(shape),
      v_(shape),
      largest_(shape),
      doubts_(shape) {}

Real ReferenceUpdater::setting(const std::string& name) const {
  const auto found = settings_.find(name);
  return found == settings_.end() ? 0 : found->second;
}

void ReferenceUpdater::shape_gradient(const Tensor& parameters, Tensor& gradient) const {
  const Real clip = setting("clip_value");
  const Real l1 = setting("l1");
  const Real l2 = setting("l2") + (has_decoupled_decay(name_) ? 0 : setting("weight_decay"));
  Real scale = settings_.contains("gradient_scale") ? setting("gradient_scale") : 1;
  if (const Real limit = setting("clip_norm"); limit > 0) {
    scale *= std::min<Real>(1, limit / (norm_of(gradient) * scale));
  }
  for (std::int64_t i = 0; i < gradient.size(); ++i) {
    gradient[i] *= scale;
    if (clip > 0) gradient[i] = std::clamp(gradient[i], -clip, clip);
    gradient[i] += l1 * sign_of(parameters[i]) + l2 * parameters[i];
  }
}

void ReferenceUpdater::apply_classic(Tensor& gradient) {
  const Real rate = setting("learning_rate"), epsilon = setting("epsilon");
  const Real momentum = setting("momentum"), rho = setting("rho"), decay = setting("rms_decay");
  const bool sgd = name_ == "sgd", nesterovs = name_ == "nesterovs";
  const bool adagrad = name_ == "adagrad", rmsprop = name_ == "rmsprop";
  for (std::int64_t i = 0; i < gradient.size(); ++i) {
    Real &g = gradient[i], &m = m_[i], &v = v_[i];
    if (sgd || nesterovs) {
      m = momentum * m + g;
      g = rate * (sgd ? m : g + momentum * m);
    } else if (adagrad || rmsprop) {
      v = adagrad ? v + g * g : decay * v + (1 - decay) * g * g;
      g = rate * g / (std::sqrt(v) + epsilon);
    } else {  // adadelta
      v = rho * v + (1 - rho) * g * g;
      const Real change = std::sqrt(m + epsilon) / std::sqrt(v + epsilon) * g;
      m = rho * m + (1 - rho) * change * change;
      g = rate * change;
    }
  }
}

void ReferenceUpdater::apply_adam_family(Tensor& gradient) {
  const Real rate = setting("learning_rate"), epsilon = setting("epsilon");
  const Real beta1 = setting("beta1"), beta2 = setting("beta2"), psi = setting("momentum_decay");
  beta1_power_ *= beta1;
  beta2_power_ *= beta2;
  const Real c1 = 1 - beta1_power_, c2 = 1 - beta2_power_;
  const bool lion = name_ == "lion", adamax = name_ == "adamax", amsgrad = name_ == "amsgrad";
  const bool nadam = name_ == "nadam", radam = name_ == "radam", belief = name_ == "adabelief";

  const auto mu_at = [&](Real t) { return nadam ? beta1 * (1 - std::pow(0.96L, t * psi) / 2) : 0; };
  const Real mu = mu_at(step_), next_mu = mu_at(step_ + 1);
  momentum_product_ *= mu;
  const Real rho_limit = 2 / (1 - beta2) - 1;
  const Real rho = rho_limit - 2 * step_ * beta2_power_ / c2;

  for (std::int64_t i = 0; i < gradient.size(); ++i) {
    Real &g = gradient[i], &m = m_[i], &v = v_[i], &largest = largest_[i];
    if (lion) {
      const Real blend = beta1 * m + (1 - beta1) * g;
      if (std::abs(blend) < 1e-5L) doubts_[i] = HUGE_VALL;
      m = beta2 * m + (1 - beta2) * g;
      g = rate * sign_of(blend);
      continue;
    }
    m = beta1 * m + (1 - beta1) * g;
    v = beta2 * v + (belief ? (1 - beta2) * (g - m) * (g - m) + epsilon : (1 - beta2) * g * g);
    largest = adamax ? std::max(beta2 * largest, std::abs(g) + epsilon) : std::max(largest, v);
    if (adamax) {
      g = rate * (m / c1) / largest;
    } else if (nadam) {
      const Real ahead =
          next_mu * m / (1 - momentum_product_ * next_mu) + (1 - mu) * g / (1 - momentum_product_);
      g = rate * ahead / (std::sqrt(v / c2) + epsilon);
    } else if (radam && rho > 5) {
      const Real r = (rho - 4) * (rho - 2) * rho_limit / ((rho_limit - 4) * (rho_limit - 2) * rho);
      g = rate * (m / c1) * std::sqrt(r) * std::sqrt(c2) / (std::sqrt(v) + epsilon);
    } else if (radam) {
      g = rate * m / c1;
    } else {
      g = rate * (m / c1) / (std::sqrt((amsgrad ? largest : v) / c2) + epsilon);
    }
  }
}

void ReferenceUpdater::apply_muon(Tensor& gradient) {
  const Real momentum = setting("momentum");
  const std::int64_t rows = gradient.dim(0), columns = gradient.size() / rows;
  Tensor x({rows, columns});
  for (std::int64_t i = 0; i < x.size(); ++i) {
    m_[i] = momentum * m_[i] + (1 - momentum) * gradient[i];
    x[i] = momentum * m_[i] + (1 - momentum) * gradient[i];
  }
  const Real norm = std::max(norm_of(x), setting("epsilon"));
  for (Real& value : x.values) value /= norm;
  for (int k = 0; k < 5; ++k) {
    const Tensor gram = matrix_product(x, transposed(x));
    const Tensor cube = matrix_product(gram, x);
    const Tensor fifth = matrix_product(gram, cube);
    for (std::int64_t i = 0; i < x.size(); ++i) {
      x[i] = 3.4445 * x[i] - 4.775 * cube[i] + 2.0315 * fifth[i];
    }
  }
  const Real rate = setting("learning_rate") * std::sqrt(std::max<Real>(1, Real(rows) / columns));
  for (std::int64_t i = 0; i < x.size(); ++i) gradient[i] = rate * x[i];
}

Tensor ReferenceUpdater::update(const Tensor& parameters, Tensor gradient) {
  ++step_;
  if (gradient.size() == 0) return gradient;
  shape_gradient(parameters, gradient);
  if (name_ == "muon") {
    apply_muon(gradient);
  } else if (settings_.contains("beta1")) {
    apply_adam_family(gradient);
  } else if (name_ != "noop") {
    apply_classic(gradient);
  }
  const Real decay =
      setting("learning_rate") *
      (setting("decoupled_decay") + (has_decoupled_decay(name_) ? setting("weight_decay") : 0));
  for (std::int64_t i = 0; i < gradient.size(); ++i) gradient[i] += decay * parameters[i];
  return gradient;
}

}  // namespace nd::validation
