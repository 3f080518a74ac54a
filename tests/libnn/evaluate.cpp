// Serves compare_with_torch.py: reads requests from one npz file and writes nd's answers to
// another.
//
// "activation/NAME/z" comes with ".../upstream", and "loss/NAME/ACTIVATION/z" with ".../labels" and
// ".../mask". Further arrays of rank 0 beside them are parameters.

#include <nd/io.h>
#include <nd/nn/losses.h>
#include <nd/ops/create.h>

#include <cstdio>

namespace {

nd::Settings settings_under(const nd::ArrayMap& requests, const std::string& folder) {
  nd::Settings settings;
  for (const auto& [key, value] : requests) {
    if (key.starts_with(folder) && value.rank() == 0) {
      settings.emplace_back(key.substr(folder.size()), value.item<double>());
    }
  }
  return settings;
}

void answer(const nd::ArrayMap& requests, const std::string& folder, nd::ArrayMap& answers) {
  const std::size_t first = folder.find('/') + 1;
  const std::size_t second = folder.find('/', first) + 1;
  const std::string name = folder.substr(first, second - first - 1);
  const nd::Settings settings = settings_under(requests, folder);
  const nd::NDArray& z = requests.at(folder + "z");
  if (folder.starts_with("activation/")) {
    const nd::nn::Activation f = nd::nn::activation(name, settings);
    answers[folder + "value"] = f.forward(z);
    answers[folder + "gradient"] = f.backward(z, requests.at(folder + "upstream"));
    return;
  }
  const nd::nn::Activation f =
      nd::nn::activation(folder.substr(second, folder.size() - second - 1));
  const auto [score, gradient] =
      nd::nn::loss(name, settings)
          .score_and_gradient(requests.at(folder + "labels"), z, f, requests.at(folder + "mask"));
  answers[folder + "value"] = nd::scalar(score);
  answers[folder + "gradient"] = gradient;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("Usage: nd-nn-evaluate REQUESTS.npz ANSWERS.npz\n", stderr);
    return 2;
  }
  const nd::ArrayMap requests = nd::load_all(arguments[1]);
  nd::ArrayMap answers;
  for (const auto& [key, value] : requests) {
    if (key.ends_with("/z")) answer(requests, key.substr(0, key.size() - 1), answers);
  }
  nd::save_all(arguments[2], answers);
}
