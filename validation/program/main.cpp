// nd-validate: runs the case table and reports on it.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nd/blas.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "validation/program/plugin.h"
#include "validation/program/request.h"
#include "validation/program/supervisor.h"
#include "validation/runner/runner.h"

namespace nd::validation {
namespace {

/// `word` as a shell would need it typed.
std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || std::strchr("/._-", c); };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

std::string repeat_line(const Request& request, const std::string& path) {
  std::string line = fmt::format("repeat: nd-validate --seed {}", request.seed);
  if (!path.empty()) line += " --filter " + for_shell(path);
  if (request.full) line += fmt::format(" --full --sweep-step {}", request.sweep_step);
  if (!request.blas.empty()) line += " --blas " + for_shell(request.blas);
  if (!request.plugin.empty()) line += " --plugin " + for_shell(request.plugin);
  return line;
}

std::vector<Table::Row> select_rows(const Request& request) {
  Table table = Table::registered();
  if (!request.plugin.empty()) add_plugin_rows(table, request.plugin);
  for (const std::string& filter : request.filters) {
    if (std::ranges::none_of(table.rows(), [&](const auto& row) { return matches(row, filter); })) {
      throw std::runtime_error("no row matches '" + filter + "'; --list shows them");
    }
  }
  std::vector<Table::Row> rows;
  std::ranges::copy_if(table.rows(), std::back_inserter(rows), [&](const Table::Row& row) {
    return std::ranges::any_of(request.filters, [&](const auto& one) { return matches(row, one); });
  });
  return rows;
}

bool run_row(const Request& request, const Table::Row& row, Listener tell) {
  tell(News::begins, row.path());
  const auto start = std::chrono::steady_clock::now();
  const Outcome outcome = run(row.test, {.seed = request.seed,
                                         .full = request.full,
                                         .sweep_step = request.sweep_step,
                                         .on_trial = [&] { tell(News::alive, ""); }});
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const bool passed = outcome.failure.empty();
  const std::string swept =
      outcome.sweep_ulp ? fmt::format("  {:.3g} ULP over the f32 range", *outcome.sweep_ulp) : "";
  tell(News::report,
       fmt::format("{:4} {:44} {:9.3g} ULP {:6} trials {:6.2f} s{}", passed ? "ok" : "FAIL",
                   row.path(), outcome.worst_ulp, outcome.trials, time.count(), swept));
  if (!passed) tell(News::report, outcome.failure + "\n" + repeat_line(request, row.path()) + "\n");
  return passed;
}

void run_rows(const Request& request, Listener tell) try {
  const std::vector<Table::Row> rows = select_rows(request);
  if (request.only_list) {
    for (const Table::Row& row : rows) tell(News::report, row.path());
    return tell(News::passed, "");
  }
  tell(News::report, fmt::format("nd {}; seed {}; {} depth; SIMD targets: {}; threads: {}",
                                 ND_VERSION, request.seed, request.full ? "full" : "quick",
                                 fmt::join(simd_targets(), ", "), num_threads()));
  if (!request.blas.empty()) blas::use(request.blas);
  tell(News::report, blas::describe() + "\n");

  const auto failed =
      std::ranges::count_if(rows, [&](const auto& row) { return !run_row(request, row, tell); });
  tell(News::report, fmt::format("{} rows ran, {} failed", rows.size(), failed));
  tell(failed == 0 ? News::passed : News::failed, "");
} catch (const std::exception& error) {
  tell(News::report, fmt::format("FAIL {}", error.what()));
  tell(News::failed, "");
}

/// Runs the rows, watched or not, and writes the report. Returns whether all of them passed.
bool report_on(const Request& request, std::vector<std::string> arguments) {
  std::ofstream file;
  if (!request.report.empty()) file.open(request.report);
  const auto say = [&](const std::string& text) {
    if (!request.report.empty() && !(file << text << std::endl)) {
      throw std::system_error(errno, std::generic_category(), "cannot write " + request.report);
    }
    fmt::print("{}\n", text);
    std::fflush(stdout);
  };

  std::string running;
  std::optional<bool> verdict;
  const auto listener = [&](News news, const std::string& text) {
    if (news == News::begins) running = text;
    if (news == News::report) say(text);
    if (news == News::passed || news == News::failed) verdict = news == News::passed;
  };
  std::string ending;
  if (request.timeout == 0) {
    run_rows(request, listener);
  } else {
    arguments.emplace_back("--worker");
    ending = supervise(std::move(arguments), request.timeout, listener);
  }
  if (verdict && ending.empty()) return *verdict;

  const std::string place = verdict ? "after the last row" : running.empty() ? "loading" : running;
  say(fmt::format("FAIL {}: the process {}\n{}", place,
                  ending.empty() ? "exited early, with status 0" : ending,
                  repeat_line(request, running)));
  return false;
}

}  // namespace
}  // namespace nd::validation

int main(int argc, char** argv) try {
  using namespace nd::validation;
  const Request request = parse_request(argc, argv);
  if (!request.is_worker) return report_on(request, {argv, argv + argc}) ? 0 : 1;
  run_rows(request, [](News news, const std::string& text) { tell_supervisor(news, text); });
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "nd-validate: {}\n", error.what());
  return 1;
}
