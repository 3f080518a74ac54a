#include "run/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

namespace nd::trainer {
namespace {

void show(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e12));
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// mpirun gives its ranks a terminal even when its own output goes to a file.
Progress::Progress(const Ranks& ranks)
    : is_silent_(!ranks.is_first()),
      is_terminal_(::isatty(STDOUT_FILENO) != 0 && !Ranks::is_launched()),
      last_shown_(now()) {}

void Progress::update(const Status& status) {
  const double pause = !is_terminal_ ? 30 : has_bar_ ? 0.1 : 0;
  if (is_silent_ || now() - last_shown_ < pause) return;
  last_shown_ = now();

  const double share = double(status.done) / double(status.examples);
  const double epochs_left = double(status.epochs - status.epoch) - share;
  constexpr std::size_t bar_width = 16;
  const std::string bar =
      fmt::format("[{:<{}}] ", std::string(std::size_t(share * bar_width), '#'), bar_width);
  const std::string line = fmt::format(
      "epoch {}/{} {}{:3.0f}%  loss {:.4g}  {:.0f}/s  {} left", status.epoch + 1, status.epochs,
      is_terminal_ ? bar : "", 100 * share, status.loss, double(status.done) / status.seconds,
      clock_time(epochs_left * status.seconds / share));
  // A line that wraps could not be redrawn.
  show(is_terminal_ ? '\r' + line.substr(0, terminal_width() - 1) + "\x1b[K" : line + '\n');
  has_bar_ = is_terminal_;
}

void Progress::say(const std::string& line) {
  if (is_silent_) return;
  erase();
  show(line + '\n');
  last_shown_ = now();
}

void Progress::erase() {
  if (std::exchange(has_bar_, false)) show("\r\x1b[K");
}

}  // namespace nd::trainer
