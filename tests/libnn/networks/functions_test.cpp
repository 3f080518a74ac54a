#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>

#include "libnn/networks/gradient_check.h"

namespace nd::nn {
namespace {

using test::differentiates;
using test::holds;

class Gradients : public testing::Test {
 protected:
  Variable draw(const Shape& shape, double low = -1, double high = 1) {
    return parameter(rng.uniform(shape, low, high, f64));
  }

  Random rng{3};
};

TEST_F(Gradients, OfFunctionsOfOneValue) {
  using Function = Variable (*)(const Variable&);
  const Function anywhere[] = {abs, square, reciprocal, cbrt,  exp,   exp2,    expm1, sin,
                               cos, tan,    asin,       acos,  atan,  sinh,    cosh,  tanh,
                               erf, erfc,   asinh,      atanh, log1p, negative};
  const Function above_one[] = {sqrt, rsqrt, log, log2, log10, acosh};
  const Variable x = parameter(array({-0.8, -0.3, 0.2, 0.7})), big = draw({4}, 1.2, 3);
  for (const Function& f : anywhere) {
    EXPECT_TRUE(differentiates({x}, [&] { return f(x); })) << &f - anywhere;
  }
  for (const Function& f : above_one) {
    EXPECT_TRUE(differentiates({big}, [&] { return f(big); })) << &f - above_one;
  }
}

TEST_F(Gradients, OfFunctionsOfTwoValuesThatBroadcast) {
  using Function = Variable (*)(Term, Term);
  const Function functions[] = {add,   subtract, multiply, divide, pow,
                                atan2, hypot,    maximum,  minimum};
  const Variable a = draw({2, 1, 3}, 0.5, 2), b = draw({4, 1}, 0.5, 2);
  for (const Function& f : functions) {
    SCOPED_TRACE(&f - functions);
    EXPECT_TRUE(differentiates({a, b}, [&] { return f(a, b); }));
    EXPECT_TRUE(differentiates({a}, [&] { return f(a, 1.25) + f(1.5, a) + f(b.value(), a); }));
    EXPECT_EQ(f(parameter(ones({2})), 1.5).dtype(), f32);
  }
}

TEST_F(Gradients, OfChoicesAndCasts) {
  const Variable x = draw({3, 4}), low = draw({4}, -0.6, 0), high = draw({3, 1}, -0.2, 0.6);
  EXPECT_TRUE(differentiates({x, low, high}, [&] { return clip(x, low, high); }));
  const NDArray condition = rng.bernoulli({3, 4}, 0.5);
  EXPECT_TRUE(differentiates({x, low}, [&] { return where(condition, x, low); }));

  const Variable narrow = parameter(array({1.F, 2.F}));
  sum(narrow.astype(f64) * array({3.0, 4.0}) + narrow.astype(f16)).backward();
  EXPECT_TRUE(holds(narrow.grad(), {4, 5}));
  EXPECT_EQ(narrow.grad().dtype(), f32);
  EXPECT_FALSE(narrow.astype(i32).requires_grad());
}

TEST_F(Gradients, OfReductions) {
  using Function = Variable (*)(const Variable&, const Axes&, ReduceOptions);
  const Function functions[] = {sum, mean, prod, max, min, norm1, norm2, logsumexp};
  const Variable x = draw({2, 3, 4});
  for (const Axes& axes : {Axes(), Axes(-1), Axes{0, 2}}) {
    for (const bool keep : {false, true}) {
      for (const Function& f : functions) {
        EXPECT_TRUE(differentiates({x}, [&] { return f(x, axes, {.keepdims = keep}); }))
            << &f - functions;
      }
      EXPECT_TRUE(differentiates({x}, [&] { return var(x, axes, {.keepdims = keep}); }));
      EXPECT_TRUE(
          differentiates({x}, [&] { return stddev(x, axes, {.ddof = 0, .keepdims = keep}); }));
    }
  }
  EXPECT_TRUE(differentiates({x}, [&] { return cumsum(x, 1); }));
  EXPECT_EQ(sum(x, {.keepdims = true}).shape(), (Shape{1, 1, 1}));
  EXPECT_EQ(var(x, {.ddof = 0}).rank(), 0);
}

TEST_F(Gradients, StayFiniteAtZeroAndShareTies) {
  const Variable origin = parameter(zeros({2}, f64));
  (norm2(origin) + square(norm2(origin)) + stddev(origin) + sum(pow(origin, 0) + pow(origin, 2)))
      .backward();
  EXPECT_TRUE(holds(origin.grad(), {0, 0}));

  const Variable x = parameter(array({{2.0, 0.0, 3.0}, {0.0, 0.0, 5.0}}));
  sum(prod(x, 1)).backward();
  EXPECT_TRUE(holds(x.grad(), {0, 6, 0, 0, 0, 0}));
  x.zero_grad();
  min(x(1)).backward();
  EXPECT_TRUE(holds(x.grad(), {0, 0, 0, 0.5, 0.5, 0}));
}

TEST_F(Gradients, OfViews) {
  const Variable x = draw({2, 3, 4});
  EXPECT_TRUE(differentiates({x}, [&] { return x(1, range(none, none, -2), newaxis) * x(0, 1); }));
  EXPECT_TRUE(differentiates({x}, [&] { return x.slice(-1, range(1, 3)).t(); }));
  EXPECT_TRUE(differentiates({x}, [&] { return x.permute({-1, 0, 1}).reshape({6, -1}); }));
  EXPECT_TRUE(
      differentiates({x}, [&] { return x.swap_axes(0, 2).expand_dims(1).squeeze().ravel(); }));
  EXPECT_TRUE(differentiates({x}, [&] { return x.expand_dims(1).broadcast_to({2, 2, 5, 3, 4}); }));
}

TEST_F(Gradients, OfJoinsAndGathers) {
  const Variable x = draw({3, 4}), y = draw({3, 2});
  const NDArray picks = array({{2, 0}, {-1, 2}}), lanes = array({{0, 0}, {3, 1}, {2, 2}});
  EXPECT_TRUE(differentiates({x, y}, [&] { return concat({x, ones({3, 1}, f64), y, x}, -1); }));
  EXPECT_TRUE(differentiates({x, y}, [&] { return stack({x(all, range(0, 2)), y}, -2); }));
  EXPECT_TRUE(differentiates({x}, [&] { return take(x, picks, 0); }));
  EXPECT_TRUE(differentiates({x}, [&] { return take(x, picks, 1) * take(x.t(), picks); }));
  EXPECT_TRUE(differentiates({x}, [&] { return take_along_axis(x, lanes, 1); }));
  EXPECT_TRUE(differentiates({x}, [&] { return take_along_axis(x(range(0, 1)), lanes, 1); }));
  EXPECT_TRUE(differentiates({x}, [&] { return masked_select(x, array({true, false, true})); }));
  EXPECT_TRUE(differentiates({x, y}, [&] { return index_add(x, array({1, 1}), y, 1); }));
  EXPECT_TRUE(differentiates({x}, [&] { return embedding(array({{2, 0}, {2, 2}}), x); }));
}

TEST_F(Gradients, AddUpWhereAnIndexRepeats) {
  const Variable x = parameter(array({1.0, 2.0, 3.0}));
  take(x, array({0, 0, 2, 0})).backward({.gradient = array({1.0, 2.0, 3.0, 4.0})});
  EXPECT_TRUE(holds(x.grad(), {7, 0, 3}));
}

TEST_F(Gradients, OfMatmul) {
  const std::pair<Shape, Shape> shapes[] = {
      {{2, 3}, {3, 4}},    {{3}, {3}},          {{3}, {2, 3, 4}},         {{2, 2, 3}, {3}},
      {{2, 2, 3}, {3, 4}}, {{2, 3}, {2, 3, 4}}, {{2, 1, 2, 3}, {3, 3, 1}}};
  for (const auto& [left, right] : shapes) {
    const Variable a = draw(left), b = draw(right);
    EXPECT_TRUE(differentiates({a, b}, [&] { return matmul(a, b); })) << left << right;
  }
  const Variable square = draw({3, 3});
  EXPECT_TRUE(differentiates({square}, [&] { return matmul(square, square); }));
}

TEST_F(Gradients, OfEinsum) {
  const std::pair<std::string, std::vector<Shape>> cases[] = {
      {"ij,jk->ik", {{2, 3}, {3, 4}}},
      {"bij, bkj -> bki", {{2, 2, 3}, {2, 4, 3}}},
      {"ii", {{3, 3}}},
      {"iij->j", {{3, 3, 2}}},
      {"ij,k->i", {{2, 3}, {4}}},
      {"kj,ji", {{2, 3}, {3, 4}}},
      {"...ij,...j->...i", {{2, 1, 2, 3}, {4, 3}}},
      {"i...,i", {{2, 3, 2}, {2}}},
      {"ab,bc,ca->", {{2, 3}, {3, 4}, {4, 2}}}};
  for (const auto& entry : cases) {
    std::vector<Variable> operands;
    for (const Shape& shape : entry.second) operands.push_back(draw(shape));
    EXPECT_TRUE(differentiates(operands, [&] { return einsum(entry.first, operands); }))
        << entry.first;
  }
}

TEST_F(Gradients, OfEveryActivationAloneAndInADenseLayer) {
  const Variable x = draw({2, 2, 3}), w = draw({4, 3}), b = draw({4});
  for (const std::string& name : activation_names()) {
    SCOPED_TRACE(name);
    const Activation f = activation(name);
    EXPECT_TRUE(differentiates({x}, [&] { return activate(x, f) + activate(x * 2, f); }));
    EXPECT_TRUE(differentiates({x, w, b}, [&] { return dense(x, w, b, f); }));
    EXPECT_TRUE(test::matches(dense(x, w, b, f).value(), f((matmul(x, w.t()) + b).value()), 1e-12));
  }
  const Variable alpha = draw({3});
  const NDArray mask = array({{1, 0, 1}, {0, 0, 0}});
  EXPECT_TRUE(differentiates({x, alpha}, [&] { return prelu(x, alpha); }));
  EXPECT_TRUE(differentiates({x}, [&] { return masked_softmax(x, mask); }));
  EXPECT_TRUE(differentiates({x}, [&] { return softmax(x, 0) + log_softmax(x) + relu(x); }));
  EXPECT_TRUE(differentiates({x}, [&] { return sigmoid(gelu(x)); }));
}

TEST_F(Gradients, OfEveryLossUnderAMask) {
  const NDArray mask = array({1.0, 0.0, 2.0});
  for (const std::string& name : loss_names()) {
    SCOPED_TRACE(name);
    const Loss f = loss(name);
    const bool is_mixture = f.name() == losses::mixture_density().name();
    const Variable z = draw({3, is_mixture ? 4 : 2});
    // A label of 0 would make MAPE too large for differences to resolve.
    const double low = name == "mape" ? 0.1 : name.ends_with("hinge") ? -1 : 0;
    const NDArray labels =
        f.takes_class_indices() ? array({1, 0, 1}) : array({{1.0, low}, {low, 1.0}, {low, 1.0}});
    const Activation last = is_mixture ? Activation() : activations::sigmoid();
    EXPECT_TRUE(differentiates({z}, [&] { return score(f, labels, z, last, mask); }));
    if (f.name() == losses::f_measure().name()) continue;
    EXPECT_TRUE(differentiates({z}, [&] { return score_array(f, labels, z, last, mask); }));
  }
}

TEST_F(Gradients, OfScoresWhoseClassAxisComesFromTheSoftmax) {
  const Variable z = draw({2, 3, 3});
  const NDArray labels = array({{0, 1, 2}, {2, 2, 1}});
  EXPECT_TRUE(differentiates({z}, [&] {
    return score_array(losses::sparse_mcxent(), labels, z, activations::softmax(1));
  }));
}

TEST_F(Gradients, OfConvolutionAndPooling) {
  const Variable x = draw({2, 4, 5, 4}), w = draw({6, 2, 2, 3}), b = draw({6});
  const Conv2dOptions options{.stride = {2, 1}, .padding = "same", .dilation = {1, 2}, .groups = 2};
  EXPECT_TRUE(differentiates({x, w, b}, [&] { return conv2d(x, w, b, options); }));
  EXPECT_TRUE(differentiates(
      {x, w}, [&] { return conv1d(x(all, all, 0), w(all, all, 0), {}, {.groups = 2}); }));
  EXPECT_TRUE(differentiates({x}, [&] { return max_pool2d(x, {.kernel = 3, .stride = 1}); }));
  EXPECT_TRUE(
      differentiates({x}, [&] { return avg_pool2d(x, {.padding = 1, .ceil_mode = true}); }));
  EXPECT_TRUE(differentiates({x}, [&] { return max_pool1d(x(0)) * avg_pool1d(x(1)); }));
  EXPECT_TRUE(differentiates({x}, [&] { return global_max_pool(x) * global_avg_pool(x); }));
}

}  // namespace
}  // namespace nd::nn
