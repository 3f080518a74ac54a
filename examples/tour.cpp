// A short walk through the three libraries. It checks each result, and ends with "tour ok".

#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <filesystem>
#include <iostream>

namespace {

using nd::NDArray;
namespace nn = nd::nn;

void check(const std::string& what, const NDArray& got, const NDArray& wanted) {
  std::cout << what << ":\n" << got << "\n\n";
  if (!nd::allclose(got, wanted)) throw std::runtime_error(what + " is wrong");
}

void views_and_broadcasting() {
  const NDArray a = nd::arange(6.F).reshape({2, 3});
  a(nd::all, 0).addi(10);  // a view, so this writes to a
  check("column 0 plus 10", a, nd::array({{10, 1, 2}, {13, 4, 5}}));
  check("less each column's mean", a - a.mean(0), nd::array({{-1.5, -1.5, -1.5}, {1.5, 1.5, 1.5}}));

  const auto squared_gap = nd::fuse([](nd::Expr x, nd::Expr y) { return (x - y) * (x - y); });
  check("a formula in one pass", squared_gap(a(0), a(1)), nd::full({3}, 9));
}

void least_squares() {
  nd::Random random(1);
  const NDArray x = random.normal({50, 2}, nd::f64);
  const NDArray slopes = nd::array({2.0, -3.0});
  check("slopes by least squares", nd::linalg::lstsq(x, x.mmul(slopes)).solution, slopes);
}

void files() {
  const auto path = std::filesystem::temp_directory_path() / "nd-tour.npz";
  const NDArray weights = nd::eye(2);
  nd::save_all(path, {{"weights", weights}});
  check("read back from npz", nd::load_all(path).at("weights"), weights);
  std::filesystem::remove(path);
}

void masked_loss() {
  const NDArray logits = nd::zeros({2, 2}), labels = nd::eye(2), mask = nd::array({0, 1});
  const auto [score, gradient] =
      nn::loss("mcxent").score_and_gradient(labels, logits, nn::activation("softmax"), mask);
  check("gradient with row 0 masked", gradient, nd::array({{0.0, 0.0}, {0.5, -0.5}}));
}

void convolution() {
  const NDArray box = nd::ones({1, 1, 2, 2});
  const NDArray image = nd::arange(6.F).reshape({1, 1, 2, 3});
  check("sums of 2x2 windows", nn::conv2d(image, box, nd::zeros({1})).ravel(), nd::array({8, 12}));
}

void gradient_descent() {
  const nn::Variable x = nn::parameter(nd::array({1.0, -2.0}));
  nn::sum(x * x).backward();
  NDArray position = x.value().dup();
  nd::updaters::make("sgd", {{"learning_rate", 0.25}}).step(position, x.grad());
  check("one step down x * x", position, nd::array({0.5, -1.0}));
}

}  // namespace

// Any arguments are updater plugins to load.
int main(int argc, char** argv) try {
  views_and_broadcasting();
  least_squares();
  files();
  masked_loss();
  convolution();
  gradient_descent();
  for (int i = 1; i < argc; ++i) {
    for (const auto& name : nd::updaters::load_plugin(argv[i]))
      std::cout << "plugin " << name << '\n';
  }
  std::cout << "tour ok\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
