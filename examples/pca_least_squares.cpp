// Principal components of Fashion-MNIST, then a least-squares classifier on them, with libnd alone.
//
//   nd-pca-least-squares [FOLDER]

#include <nd/nd.h>

#include <iomanip>
#include <iostream>
#include <string>

namespace {

using nd::NDArray;

struct Split {
  NDArray pixels;  // one image in each row, from 0 to 1
  NDArray labels;
};

Split load_split(const std::string& prefix) {
  const NDArray images = nd::load(prefix + "-images-idx3-ubyte.gz");
  return {images.reshape({images.dim(0), -1}).astype(nd::f32).divi(255),
          nd::load(prefix + "-labels-idx1-ubyte.gz")};
}

void run(const std::string& folder) {
  Split train = load_split(folder + "/train");
  Split test = load_split(folder + "/t10k");
  const NDArray mean = train.pixels.mean(0);
  train.pixels -= mean;
  test.pixels -= mean;

  // The principal axes are the eigenvectors of the covariance, largest eigenvalue first.
  const NDArray covariance = train.pixels.t().mmul(train.pixels) / (train.pixels.dim(0) - 1);
  const auto [variances, vectors] = nd::linalg::eigh(covariance);

  // The components have mean 0, so the intercept is the mean target.
  const NDArray targets = nd::one_hot(train.labels, 10);
  const NDArray intercept = targets.mean(0);

  std::cout << "components  variance kept  test accuracy\n" << std::fixed << std::setprecision(3);
  for (const int count : {2, 10, 50, 200}) {
    const nd::Range largest = nd::range(-1, -1 - count, -1);
    const NDArray axes = vectors(nd::all, largest);
    const NDArray weights =
        nd::linalg::lstsq(train.pixels.mmul(axes), targets - intercept).solution;
    const NDArray guesses = nd::argmax(test.pixels.mmul(axes.mmul(weights)) + intercept, 1);

    const NDArray kept = variances(largest).sum() / variances.sum();
    std::cout << std::setw(10) << count << std::setw(15) << kept.item<double>() << std::setw(15)
              << nd::mean(guesses == test.labels).item<double>() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout << nd::blas::describe() << "\n\n";
    run(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist");
  } catch (const nd::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
