#pragma once

#include <string>
#include <vector>

namespace nd::trainer {

/// The command line, of which each command takes a part.
struct Arguments {
  std::string config;
  std::string model;
  std::string data;
  std::string labels;
  std::string output;
  std::vector<std::string> overrides;
  bool resume = false;
};

/// Returns 0, or the number of the signal at which it stopped.
[[nodiscard]] int train_command(const Arguments& arguments);
void eval_command(const Arguments& arguments);
void predict_command(const Arguments& arguments);
void info_command();

}  // namespace nd::trainer
