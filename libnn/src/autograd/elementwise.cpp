#include <nd/nn/functions.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/math.h>

#include <numbers>

#include "autograd/graph.h"

namespace nd::nn {
namespace {

using In = const NDArray&;

/// A saved array, or a number, which stays one so that it does not widen the dtype.
class SavedTerm {
 public:
  explicit SavedTerm(Term term, bool is_needed = true)
      : is_number_(term.operand().array() == nullptr), number_(term.operand().scalar()) {
    if (!is_number_ && is_needed) array_ = Saved(*term.operand().array());
  }

  Operand operator*() const { return is_number_ ? Operand(number_) : Operand(*array_); }

 private:
  bool is_number_;
  Scalar number_;
  Saved array_;
};

/// Which side of a function of one value its slope is computed from.
enum class From : std::uint8_t { input, output };

Variable unary(std::string_view name, const Variable& x, NDArray (*function)(Operand, Out),
               From from, NDArray (*slope)(In)) {
  NDArray y = function(x.value(), {});
  Saved saved(from == From::input ? x.value() : y);
  return record(name, std::move(y), {x}, [saved = std::move(saved), slope](Backward& b) {
    b.add(0, slope(*saved) * b.gradient());
  });
}

/// The gradient of one input of a function of two, from that of the output.
using Partial = NDArray (*)(Operand a, Operand b, In gradient);

Variable binary(std::string_view name, Term a, Term b, NDArray (*function)(Operand, Operand, Out),
                Partial of_a, Partial of_b) {
  return record(name, function(a.operand(), b.operand(), {}), {a, b},
                [a = SavedTerm(a), b = SavedTerm(b), of_a, of_b](Backward& pass) {
                  if (pass.wants(0)) pass.add(0, of_a(*a, *b, pass.gradient()));
                  if (pass.wants(1)) pass.add(1, of_b(*a, *b, pass.gradient()));
                });
}

NDArray share_if_not_less(Operand a, Operand b, In g) {
  return nd::where(a < b, 0, nd::where(a == b, g / 2, g));
}

NDArray share_if_not_greater(Operand a, Operand b, In g) { return share_if_not_less(b, a, g); }

NDArray share_of_length(Operand a, Operand b, In g) {
  const NDArray length = nd::hypot(a, b);
  return nd::where(length == 0, 0, a / length) * g;
}

/// `b / (a^2 + b^2)`, without overflow.
NDArray turning_rate(Operand a, Operand b) {
  const NDArray length = nd::hypot(a, b);
  return b / length / length;
}

NDArray erf_slope(In x) { return nd::exp(-nd::square(x)) * (2 * std::numbers::inv_sqrtpi); }

NDArray asin_slope(In x) { return nd::rsqrt((1 - x) * (1 + x)); }

}  // namespace

Variable add(Term a, Term b) {
  return record("add", a.operand() + b.operand(), {a, b}, [](Backward& pass) {
    pass.add(0, pass.gradient());
    pass.add(1, std::move(pass.gradient()));
  });
}

Variable subtract(Term a, Term b) {
  return record("subtract", a.operand() - b.operand(), {a, b}, [](Backward& pass) {
    pass.add(0, pass.gradient());
    if (pass.wants(1)) pass.add(1, -std::move(pass.gradient()));
  });
}

Variable multiply(Term a, Term b) {
  return record(
      "multiply", a.operand() * b.operand(), {a, b},
      [a = SavedTerm(a, is_recorded({b})), b = SavedTerm(b, is_recorded({a}))](Backward& pass) {
        if (pass.wants(0)) pass.add(0, pass.gradient() * *b);
        if (pass.wants(1)) pass.add(1, std::move(pass.gradient()) * *a);
      });
}

Variable divide(Term a, Term b) {
  return record("divide", a.operand() / b.operand(), {a, b},
                [a = SavedTerm(a, is_recorded({b})), b = SavedTerm(b)](Backward& pass) {
                  NDArray scaled = std::move(pass.gradient()) / *b;
                  if (pass.wants(1)) pass.add(1, -(scaled * *a) / *b);
                  pass.add(0, std::move(scaled));
                });
}

Variable negative(const Variable& x) {
  return record("negative", -x.value(), {x},
                [](Backward& b) { b.add(0, -std::move(b.gradient())); });
}

// clang-format off
using enum From;
using std::numbers::ln10;
using std::numbers::ln2;
Variable abs(const Variable& v)        { return unary("abs", v, nd::abs, input, [](In x) { return nd::sign(x); }); }
Variable square(const Variable& v)     { return unary("square", v, nd::square, input, [](In x) { return 2 * x; }); }
Variable reciprocal(const Variable& v) { return unary("reciprocal", v, nd::reciprocal, output, [](In y) { return -nd::square(y); }); }
Variable sqrt(const Variable& v)       { return unary("sqrt", v, nd::sqrt, output, [](In y) { return 0.5 / y; }); }
Variable rsqrt(const Variable& v)      { return unary("rsqrt", v, nd::rsqrt, output, [](In y) { return -0.5 * y * y * y; }); }
Variable cbrt(const Variable& v)       { return unary("cbrt", v, nd::cbrt, output, [](In y) { return 1 / (3 * y * y); }); }
Variable exp(const Variable& v)        { return unary("exp", v, nd::exp, output, [](In y) { return y; }); }
Variable exp2(const Variable& v)       { return unary("exp2", v, nd::exp2, output, [](In y) { return y * ln2; }); }
Variable expm1(const Variable& v)      { return unary("expm1", v, nd::expm1, input, [](In x) { return nd::exp(x); }); }
Variable log(const Variable& v)        { return unary("log", v, nd::log, input, [](In x) { return 1 / x; }); }
Variable log2(const Variable& v)       { return unary("log2", v, nd::log2, input, [](In x) { return 1 / ln2 / x; }); }
Variable log10(const Variable& v)      { return unary("log10", v, nd::log10, input, [](In x) { return 1 / ln10 / x; }); }
Variable log1p(const Variable& v)      { return unary("log1p", v, nd::log1p, input, [](In x) { return 1 / (1 + x); }); }
Variable sin(const Variable& v)        { return unary("sin", v, nd::sin, input, [](In x) { return nd::cos(x); }); }
Variable cos(const Variable& v)        { return unary("cos", v, nd::cos, input, [](In x) { return -nd::sin(x); }); }
Variable tan(const Variable& v)        { return unary("tan", v, nd::tan, output, [](In y) { return 1 + y * y; }); }
Variable asin(const Variable& v)       { return unary("asin", v, nd::asin, input, asin_slope); }
Variable acos(const Variable& v)       { return unary("acos", v, nd::acos, input, [](In x) { return -asin_slope(x); }); }
Variable atan(const Variable& v)       { return unary("atan", v, nd::atan, input, [](In x) { return 1 / (1 + x * x); }); }
Variable sinh(const Variable& v)       { return unary("sinh", v, nd::sinh, input, [](In x) { return nd::cosh(x); }); }
Variable cosh(const Variable& v)       { return unary("cosh", v, nd::cosh, input, [](In x) { return nd::sinh(x); }); }
Variable tanh(const Variable& v)       { return unary("tanh", v, nd::tanh, output, [](In y) { return 1 - y * y; }); }
Variable asinh(const Variable& v)      { return unary("asinh", v, nd::asinh, input, [](In x) { return 1 / nd::hypot(x, 1); }); }
Variable acosh(const Variable& v)      { return unary("acosh", v, nd::acosh, input, [](In x) { return nd::rsqrt(x - 1) * nd::rsqrt(x + 1); }); }
Variable atanh(const Variable& v)      { return unary("atanh", v, nd::atanh, input, [](In x) { return 1 / ((1 - x) * (1 + x)); }); }
Variable erf(const Variable& v)        { return unary("erf", v, nd::erf, input, erf_slope); }
Variable erfc(const Variable& v)       { return unary("erfc", v, nd::erfc, input, [](In x) { return -erf_slope(x); }); }
// clang-format on

// x^0 and 0^p are constant, but the formulas would give them 0 times infinity.
Variable pow(Term base, Term exponent) {
  return binary(
      "pow", base, exponent, nd::pow,
      [](Operand x, Operand p, In g) {
        const NDArray power =
            p.array() ? nd::pow(x, p - 1.0) : nd::pow(x, p.scalar().as<double>() - 1);
        return nd::where(p == 0, 0, power * p) * g;
      },
      [](Operand x, Operand p, In g) {
        return nd::where((x == 0) & (p >= 0), 0, nd::pow(x, p) * nd::log(x)) * g;
      });
}

Variable atan2(Term y, Term x) {
  return binary(
      "atan2", y, x, nd::atan2, [](Operand a, Operand b, In g) { return turning_rate(a, b) * g; },
      [](Operand a, Operand b, In g) { return -turning_rate(b, a) * g; });
}

Variable hypot(Term a, Term b) {
  return binary("hypot", a, b, nd::hypot, share_of_length,
                [](Operand x, Operand y, In g) { return share_of_length(y, x, g); });
}

Variable maximum(Term a, Term b) {
  return binary("maximum", a, b, nd::maximum, share_if_not_less, share_if_not_greater);
}

Variable minimum(Term a, Term b) {
  return binary("minimum", a, b, nd::minimum, share_if_not_greater, share_if_not_less);
}

Variable clip(Term x, Term low, Term high) {
  return record("clip", nd::clip(x.operand(), low.operand(), high.operand()), {x, low, high},
                [x = SavedTerm(x), low = SavedTerm(low), high = SavedTerm(high)](Backward& b) {
                  const NDArray lowered = (*x > *high) | (*low > *high);
                  const NDArray raised = (*x < *low) & !lowered;
                  if (b.wants(0)) b.add(0, nd::where(raised | lowered, 0, b.gradient()));
                  if (b.wants(1)) b.add(1, nd::where(raised, b.gradient(), 0));
                  if (b.wants(2)) b.add(2, nd::where(lowered, b.gradient(), 0));
                });
}

Variable where(const NDArray& condition, Term yes, Term no) {
  return record("where", nd::where(condition, yes.operand(), no.operand()), {yes, no},
                [condition = Saved(condition)](Backward& b) {
                  if (b.wants(0)) b.add(0, nd::where(*condition, b.gradient(), 0));
                  if (b.wants(1)) b.add(1, nd::where(*condition, 0, b.gradient()));
                });
}

}  // namespace nd::nn
