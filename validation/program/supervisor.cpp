#include "validation/program/supervisor.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

namespace nd::validation {
namespace {

/// Not standard output, where a back end may print.
constexpr int news_descriptor = 3;
constexpr int ticks_per_second = 10;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

[[noreturn]] void become_worker(std::vector<std::string>& arguments, int news) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(news, news_descriptor);
  execv("/proc/self/exe", pointers.data());
  std::perror("nd-validate: cannot start a worker; --timeout 0 needs none");
  _exit(1);
}

/// Passes on news until the worker closes its end. Returns false if it falls silent first.
bool listen(int descriptor, double timeout, Listener listener) {
  std::string pending;
  // Ticks are counted, rather than the clock read, so that a suspended run is not taken for a hang.
  for (int silent_ticks = 0; silent_ticks < timeout * ticks_per_second; ++silent_ticks) {
    pollfd watch{.fd = descriptor, .events = POLLIN};
    if (poll(&watch, 1, 1000 / ticks_per_second) <= 0) continue;
    char chunk[4096];
    const ssize_t size = read(descriptor, chunk, sizeof(chunk));
    if (size <= 0) return true;
    pending.append(chunk, size);
    for (auto end = pending.find('\0'); end != std::string::npos; end = pending.find('\0')) {
      listener(static_cast<News>(pending[0]), pending.substr(1, end - 1));
      pending.erase(0, end + 1);
    }
    silent_ticks = -1;
  }
  return false;
}

}  // namespace

void tell_supervisor(News news, const std::string& text) {
  checked(dprintf(news_descriptor, "%c%s%c", static_cast<char>(news), text.c_str(), '\0'),
          "the supervisor's pipe");
}

std::string supervise(std::vector<std::string> arguments, double timeout, Listener listener) {
  int ends[2];
  checked(pipe(ends), "pipe");
  const pid_t worker = checked(fork(), "fork");
  if (worker == 0) {
    close(ends[0]);
    become_worker(arguments, ends[1]);
  }
  close(ends[1]);
  const bool has_ended = listen(ends[0], timeout, listener);
  if (!has_ended) kill(worker, SIGKILL);
  int status = 0;
  checked(waitpid(worker, &status, 0), "waitpid");
  close(ends[0]);

  if (!has_ended) return fmt::format("hung for {} s", timeout);
  if (WIFSIGNALED(status)) return fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
  return status == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace nd::validation
