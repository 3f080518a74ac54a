#include "validation/program/request.h"

#include <CLI/CLI.hpp>

namespace nd::validation {

Request parse_request(int argc, char** argv) {
  Request request;
  CLI::App app("Checks nd's ops against plain reference loops.", "nd-validate");
  app.option_defaults()->always_capture_default();
  app.add_option("--filter", request.filters, "Families or ops to run; * is a wildcard")
      ->delimiter(',')
      ->default_str("");
  app.add_flag("--list", request.only_list, "Only list the rows");
  app.add_option("--seed", request.seed, "Chooses the shapes and values");
  app.add_flag("--full", request.full, "Many more trials, and a sweep of the f32 range");
  app.add_option("--sweep-step", request.sweep_step, "Sweep one f32 value in this many")
      ->check(CLI::Range(1U, 1U << 24U))
      ->needs("--full");
  app.add_option("--blas", request.blas, "A back end's name, or the path of a CBLAS library");
  app.add_option("--plugin", request.plugin, "An updater plugin; without --filter, only it is run");
  app.add_option("--report", request.report, "Also write the report to this file");
  app.add_option("--timeout", request.timeout,
                 "Seconds before one trial counts as a hang; 0 runs unwatched, in one process")
      ->check(CLI::Range(0.0, 1e6));
  app.add_flag("--worker", request.is_worker)->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  if (request.filters.empty()) request.filters = {request.plugin.empty() ? "*" : "plugin"};
  return request;
}

}  // namespace nd::validation
