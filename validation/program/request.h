#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nd::validation {

/// What the command line asks for.
struct Request {
  std::vector<std::string> filters;
  std::uint64_t seed = 1;
  bool full = false;
  std::uint32_t sweep_step = 1021;
  bool only_list = false;
  std::string blas;
  std::string plugin;
  std::string report;
  double timeout = 120;
  bool is_worker = false;
};

/// Exits, with a message, after `--help` or a bad option.
[[nodiscard]] Request parse_request(int argc, char** argv);

}  // namespace nd::validation
