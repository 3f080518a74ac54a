#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>

#include "validation/runner/runner.h"

int main(int argc, char** argv) try {
  using namespace nd::validation;
  Options options;
  std::vector<std::string> filters{"*"};
  CLI::App app("Checks nd's ops against plain reference loops.", "nd-validate");
  app.add_option("--filter", filters, "Families or ops to run; * is a wildcard")->delimiter(',');
  app.add_option("--seed", options.seed, "Chooses the shapes and values");
  app.add_flag("--full", options.full, "Many more trials, and a sweep of the f32 range");
  CLI11_PARSE(app, argc, argv);

  const Table table = Table::registered();
  int ran = 0;
  int failed = 0;
  for (const Table::Row& row : table.rows()) {
    if (std::ranges::none_of(filters, [&](const auto& one) { return matches(row, one); })) continue;
    const auto start = std::chrono::steady_clock::now();
    const Outcome outcome = run(row.test, options);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    ++ran;
    fmt::print("{:4} {:44} {:9.3g} ULP {:6} trials {:6.2f} s\n",
               outcome.failure.empty() ? "ok" : "FAIL", row.path(), outcome.worst_ulp,
               outcome.trials, time.count());
    if (outcome.failure.empty()) continue;
    ++failed;
    fmt::print("{}\nrepeat: nd-validate --filter {} --seed {}{}\n\n", outcome.failure, row.path(),
               options.seed, options.full ? " --full" : "");
  }
  fmt::print("{} rows ran, {} failed\n", ran, failed);
  return ran > 0 && failed == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "nd-validate: {}\n", error.what());
  return 1;
}
