// The losses that have one score for each row. A formula returns the score and, if it is wanted,
// writes the gradient times `factor`.

#include <nd/kernel/dispatch.h>

#include "losses/kernels.h"

#define HWY_TARGET_INCLUDE "losses/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/rows-inl.h>

#include "decay-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::detail::LossConstants;
using nn::detail::RowFormula;
using namespace nn::detail::loss_operand;

/// Writes slopes as gradients: weighted, scaled, and exactly 0 in a masked row.
template <class V>
struct GradientWriter {
  V factor;

  template <class At>
  HWY_INLINE void operator()(At at, V slope) const {
    at.store(gradient, where(factor == 0, 0, factor * slope));
  }
};

// With targets t that add up to T, the score is sum(t (top - z)) + T log(sum(exp(z - top))). Both
// parts are positive, so nothing cancels.
template <bool is_sparse>
struct SoftmaxEntropy {
  template <class Row, class V>
  static V score(const Row& row, const LossConstants& c, GradientWriter<V> write) {
    const V label = is_sparse ? row.get(labels) : 0;
    const auto target = [&](auto at) {
      const V share = is_sparse
                          ? where(at.index() == label, c.label_keep + c.label_add, c.label_add)
                          : fma(at.load(labels), c.label_keep, c.label_add);
      return at.has(weights) ? share * at.load(weights) : share;
    };
    const V top = row.max([&](auto at) { return at.load(predictions); });
    const auto sums = row.sums([&](auto at) {
      const V below = at.load(predictions) - top;
      const V e = decay(below);
      const V t = target(at);
      at.store(gradient, e);
      return std::array<V, 3>{e, t, where(t == 0, 0, t * below)};
    });
    const V share = sums[1] / sums[0];
    if (c.wants_gradient) {
      row.each([&](auto at) { write(at, fma(at.load(gradient), share, -target(at))); });
    }
    return sums[1] * log(sums[0]) - sums[2];
  }
};

// The usual case, one class with no weights or smoothing, needs no targets in its passes.
struct OneHotEntropy {
  template <class Row, class V>
  static V score(const Row& row, const LossConstants& c, GradientWriter<V> write) {
    const V label = row.get(labels);
    const V top = row.max([&](auto at) { return at.load(predictions); });
    const V total = row.sum([&](auto at) {
      const V e = decay(at.load(predictions) - top);
      at.store(gradient, e);
      return e;
    });
    if (c.wants_gradient) {
      const V share = 1 / total;
      row.each([&](auto at) { write(at, at.load(gradient) * share); });
      row.add_at(gradient, label, -write.factor);
    }
    return log(total) + (top - row.pick(predictions, label));
  }
};

struct Cosine {
  static constexpr double smallest_norm = 1e-5;

  template <class Row, class V>
  static V score(const Row& row, const LossConstants& c, GradientWriter<V> write) {
    // Each vector is measured in units of its largest element, so that squares cannot overflow.
    const auto per_unit = [&](int operand) {
      return 1 / at_least(row.max([&](auto at) { return abs(at.load(operand)); }), smallest_norm);
    };
    const V y_scale = per_unit(labels);
    const V a_scale = per_unit(predictions);
    const auto sums = row.sums([&](auto at) {
      const V y = at.load(labels) * y_scale;
      const V a = at.load(predictions) * a_scale;
      return std::array<V, 3>{y * a, y * y, a * a};
    });
    // The largest element is now 1 unless all were below the floor, which is then 1 itself.
    const V norms = sqrt(at_least(sums[1], 1) * at_least(sums[2], 1));
    if (c.wants_gradient) {
      const V projection = where(sums[2] < 1 - 1e-6, 0, sums[0] / sums[2]) * a_scale;
      const V size = a_scale / norms;
      row.each([&](auto at) {
        write(at, fma(at.load(predictions), projection, -at.load(labels) * y_scale) * size);
      });
    }
    return -sums[0] / norms;
  }
};

// The sum over pairs of exp(a[n] - a[p]) is the product of a sum over n and a sum over p.
struct MultiLabel {
  template <class Row, class V>
  static V score(const Row& row, const LossConstants& c, GradientWriter<V> write) {
    const V none = -V::infinity();
    const V top_positive =
        row.max([&](auto at) { return where(at.load(labels) > 0, -at.load(predictions), none); });
    const V top_negative =
        row.max([&](auto at) { return where(at.load(labels) > 0, none, at.load(predictions)); });
    const auto sums = row.sums([&](auto at) {
      const V y = at.load(labels);
      const V a = at.load(predictions);
      const V e = decay(where(y > 0, -a - top_positive, a - top_negative));
      at.store(gradient, e);
      return std::array<V, 3>{where(y > 0, e, 0), where(y > 0, 0, e),
                              where(y > 0, 1, at_least(y, 0))};
    });
    const V pairs = sums[2] * (row.width() - sums[2]);
    const V size = exp(top_positive + top_negative) / pairs;
    if (c.wants_gradient) {
      const V up = -size * sums[1];
      const V down = size * sums[0];
      row.each([&](auto at) {
        write(at, where(pairs == 0, 0, at.load(gradient) * where(at.load(labels) > 0, up, down)));
      });
    }
    return where(pairs == 0, 0, size * sums[0] * sums[1]);
  }
};

// A row holds M logits, M log sigmas and M means of D values. Between passes, the gradient's first
// two blocks keep each component's log joint density and its squared distance in sigmas.
struct MixtureDensity {
  template <class Row, class V>
  static V score(const Row& row, const LossConstants& c, GradientWriter<V> write) {
    const auto components = static_cast<std::int64_t>(c.parameter);
    const std::int64_t dimensions = row.width() / components - 2;
    const auto logit = [&](std::int64_t i) { return row.at(i); };
    const auto log_sigma = [&](std::int64_t i) { return row.at(components + i); };
    const auto mean = [&](std::int64_t i, std::int64_t d) {
      return row.at(2 * components + i * dimensions + d);
    };

    V top_logit = -V::infinity();
    V top_joint = -V::infinity();
    for (std::int64_t i = 0; i < components; ++i)
      top_logit = at_least(top_logit, logit(i).load(predictions));
    for (std::int64_t i = 0; i < components; ++i) {
      const V spread = log_sigma(i).load(predictions);
      const V precision = at_most(exp(-spread), std::numeric_limits<typename V::Lane>::max());
      V distance = 0;
      for (std::int64_t d = 0; d < dimensions; ++d) {
        const V offset = (mean(i, d).load(predictions) - row.at(d).load(labels)) * precision;
        mean(i, d).store(gradient, offset * precision);
        distance = fma(offset, offset, distance);
      }
      const V joint =
          (logit(i).load(predictions) - top_logit) - 0.5 * distance - dimensions * spread;
      logit(i).store(gradient, joint);
      log_sigma(i).store(gradient, distance);
      top_joint = at_least(top_joint, joint);
    }

    const auto prior = [&](std::int64_t i) {
      return decay(logit(i).load(predictions) - top_logit);
    };
    V priors = 0;
    V joints = 0;
    for (std::int64_t i = 0; i < components; ++i) {
      const V joint = decay(logit(i).load(gradient) - top_joint);
      logit(i).store(gradient, joint);
      priors += prior(i);
      joints += joint;
    }

    for (std::int64_t i = 0; c.wants_gradient && i < components; ++i) {
      const V posterior = logit(i).load(gradient) / joints;
      // A component that plays no part may be infinitely many sigmas away.
      const auto its_share = [&](V slope) { return where(posterior == 0, 0, posterior * slope); };
      write(logit(i), prior(i) / priors - posterior);
      write(log_sigma(i), its_share(dimensions - log_sigma(i).load(gradient)));
      for (std::int64_t d = 0; d < dimensions; ++d)
        write(mean(i, d), its_share(mean(i, d).load(gradient)));
    }
    constexpr double log_root_two_pi = 0.91893853320467274178;
    return log(priors / joints) - top_joint + static_cast<double>(dimensions) * log_root_two_pi;
  }
};

/// Applies the mask and the divisor to a formula's rows.
template <class Formula>
struct Masked {
  using Parameters = LossConstants;
  LossConstants constants;

  template <class Row, class V = typename Row::V>
  V operator()(const Row& row) const {
    const V weight = row.has(mask) ? row.get(mask) : 1;
    V score = 0;
    if (any_lane(weight != 0)) {
      const GradientWriter<V> write{weight * constants.scale};
      score = where(weight == 0, 0, weight * Formula::score(row, constants, write));
    } else if (constants.wants_gradient) {
      row.each([](auto at) { at.store(gradient, 0); });
    }
    if (row.has(scores)) row.put(scores, score * constants.scale);
    return score;
  }
};

template <class T>
kernel::RowKernel row_loss_for(RowFormula formula, const LossConstants* constants) {
  switch (formula) {
    case RowFormula::softmax_entropy:
      return row_kernel<T, Masked<SoftmaxEntropy<false>>>(constants);
    case RowFormula::sparse_softmax_entropy:
      return row_kernel<T, Masked<SoftmaxEntropy<true>>>(constants);
    case RowFormula::one_hot_entropy:
      return row_kernel<T, Masked<OneHotEntropy>>(constants);
    case RowFormula::cosine:
      return row_kernel<T, Masked<Cosine>>(constants);
    case RowFormula::multi_label:
      return row_kernel<T, Masked<MultiLabel>>(constants);
    case RowFormula::mixture:
      break;
  }
  return across_kernel<T, Masked<MixtureDensity>>(constants);
}

kernel::RowKernel row_loss(RowFormula formula, DType dtype, const LossConstants* constants) {
  return dtype == f64 ? row_loss_for<double>(formula, constants)
                      : row_loss_for<float>(formula, constants);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

kernel::RowKernel kernel_of(RowFormula formula, DType dtype, const LossConstants& constants) {
  return ND_DISPATCH(row_loss)(formula, dtype, &constants);
}

}  // namespace nd::nn::detail
#endif
