// `nd-train train`: when to step, print, save and stop.

#include <fmt/ranges.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "commands.h"
#include "run/folder.h"
#include "run/progress.h"
#include "run/training.h"

namespace nd::trainer {
namespace {

std::atomic<int> received_signal = 0;

// The first signal asks for a checkpoint. A second of the same kind ends the process at once.
void catch_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int number) { received_signal = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

void choose_threads(const Config& config, const Ranks& ranks) {
  const bool is_set = std::getenv("ND_NUM_THREADS") || std::getenv("OMP_NUM_THREADS");
  if (config.threads > 0) {
    set_num_threads(config.threads);
  } else if (!is_set && ranks.sharing_cores() > 1) {
    set_num_threads(std::max(num_threads() / ranks.sharing_cores(), 1));
  }
}

class Run {
 public:
  Run(const Config& config, const Ranks& ranks, bool resumes)
      : config_(config), ranks_(ranks), training_(config, ranks), progress_(ranks) {
    if (ranks.is_first()) folder_.emplace(config.folder, resumes);
    const std::optional<Archive> saved = folder_ ? folder_->load_checkpoint() : std::nullopt;
    if (saved) restore(*saved);
    introduce();
    if (saved) announce_resumption(*saved);
    if (ranks.count() == 1) return;
    // Only the first rank needs the folder, and all start from the same bits on any CPU.
    Archive start = training_.checkpoint();
    ranks.broadcast(start);
    try {
      training_.restore(start);
    } catch (const Error& error) {
      fail("rank {} disagrees with the first: {}", ranks.rank(), error.what());
    }
  }

  int finish() {
    catch_signals();
    int signal = 0;
    while (signal == 0 && position().epoch < config_.epochs) signal = step();
    if (!folder_) return signal;
    if (signal != 0) folder_->save(training_.checkpoint());
    folder_->finish();
    if (signal == 0) progress_.say(fmt::format("saved {}/{}", folder_->path(), model_file_name));
    return signal;
  }

 private:
  [[nodiscard]] const Position& position() const { return training_.position(); }

  void restore(const Archive& saved) {
    try {
      training_.restore(saved);
    } catch (const Error& error) {
      fail("cannot resume from '{}': {}", folder_->checkpoint_path(), error.what());
    }
    // The last process may have died between this checkpoint and the results.
    if (position().batch == 0 && position().epoch > 0)
      folder_->save(saved, training_.model().archive(), training_.history());
  }

  void introduce() {
    constexpr std::size_t most_listed = 20;
    const Encoding& encoding = training_.model().encoding();
    if (encoding.task() == Task::classes && encoding.classes().size() <= most_listed)
      progress_.say(fmt::format("classes: {}", fmt::join(encoding.classes(), ", ")));
    progress_.say(training_.model().layers().summary() +
                  fmt::format("{} examples to train on, {} to test on; {}, threads {}, ranks {}",
                              training_.example_count(), training_.test_count(), simd_target(),
                              num_threads(), ranks_.count()));
  }

  void announce_resumption(const Archive& saved) {
    progress_.say(
        fmt::format("resuming after {} epochs and {} batches", position().epoch, position().batch));
    for (const std::string& change : training_.changes_since(saved))
      progress_.say(
          fmt::format("note: {}, so the weights may differ from an unbroken run's", change));
  }

  int step() {
    if (const int signal = training_.step(received_signal); signal != 0) return signal;
    const std::int64_t examples = training_.example_count();
    progress_.update({.epoch = position().epoch,
                      .epochs = config_.epochs,
                      .done = std::min(position().batch * position().batch_size, examples),
                      .examples = examples,
                      .loss = position().loss_total / position().loss_weight,
                      .seconds = position().seconds});
    if (training_.is_epoch_done()) {
      end_epoch();
    } else if (folder_ && now() - last_saved_ >= config_.checkpoint_seconds) {
      folder_->save(training_.checkpoint());
      last_saved_ = now();
    }
    if (folder_) folder_->poll();
    return 0;
  }

  void end_epoch() {
    std::string line = fmt::format("epoch {}/{}", position().epoch + 1, config_.epochs);
    for (const auto& [name, value] : training_.end_epoch())
      line += fmt::format("  {} {:#.4g}", name, value);
    if (!folder_) return;
    folder_->save(training_.checkpoint(), training_.model().archive(), training_.history());
    last_saved_ = now();
    progress_.say(line);
  }

  const Config& config_;
  const Ranks& ranks_;
  Training training_;
  Progress progress_;
  std::optional<RunFolder> folder_;  ///< On the first rank only.
  double last_saved_ = now();
};

}  // namespace

int train_command(const Arguments& arguments) {
  const Ranks ranks;
  const Config config = read_config(arguments.config, arguments.overrides);
  choose_threads(config, ranks);
  const int signal = Run(config, ranks, arguments.resume).finish();
  if (signal != 0 && ranks.is_first())
    fmt::print(stderr, "nd-train: stopped by signal {} and saved; go on with --resume\n", signal);
  return signal;
}

}  // namespace nd::trainer
