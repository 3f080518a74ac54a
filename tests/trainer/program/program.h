#pragma once

#include <fmt/format.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/folder.h"

namespace nd::test {

/// How a command ended.
struct Outcome {
  int status = 0;  ///< The exit code, or minus the signal that killed it.
  std::string out;
  std::string errors;

  [[nodiscard]] testing::AssertionResult says(const std::string& words) const {
    if (status == 0 && out.find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << '\n' << out << errors;
  }
  [[nodiscard]] testing::AssertionResult succeeded() const { return says(""); }

  /// Holds if it failed with one line that has `words` in it.
  [[nodiscard]] testing::AssertionResult refused(const std::string& words) const {
    const bool is_one_line = errors.find('\n') == errors.size() - 1;
    if (status > 0 && is_one_line && errors.find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << ": " << errors;
  }

  /// The number after the last `name` in the output.
  [[nodiscard]] double number(const std::string& name) const {
    const std::size_t at = out.rfind(name + ' ');
    return at == std::string::npos ? NAN : std::stod(out.substr(at + name.size()));
  }
};

/// Runs nd-train in a folder that holds spots.csv, three clusters of points, and a.toml for it.
class Program : public InFolder {
 protected:
  Program() {
    std::string rows = "x,y,kind\n";
    const NDArray noise = Random(1).normal({61, 2}, 0, 0.3, f64);
    for (int i = 0; i < noise.dim(0); ++i) {
      rows += fmt::format("{:.2f},{:.2f},{}\n", 100 + 4 * (i % 3) + noise.at<double>({i, 0}),
                          i % 3 % 2 + noise.at<double>({i, 1}), kinds[i % 3]);
    }
    file("spots.csv", rows);
    file("a.toml", config("[2, 8, 3]"));
  }
  ~Program() override {
    if (child_ > 0) stop(SIGKILL);
  }

  static std::string config(const std::string& layers, const std::string& data = spots) {
    return "[data]\n" + data + "\n[model]\nlayers = " + layers +
           "\n[train]\nepochs = 3\nbatch_size = 10\nlearning_rate = 0.05\n";
  }

  /// Runs a shell command in the folder, with $TRAIN set to the program.
  Outcome shell(const std::string& command) const { return wait_for(spawn(command, "ran"), "ran"); }
  Outcome run(const std::string& arguments) const { return shell("exec \"$TRAIN\" " + arguments); }
  /// Trains a.toml into a folder that was emptied first.
  Outcome train(const std::string& arguments = "", const std::string& folder = "run") const {
    std::filesystem::remove_all(path(folder));
    return run("train a.toml output.dir=" + folder + " " + arguments);
  }

  /// Starts the program, and returns once it has printed `words`.
  void start(const std::string& arguments, const std::string& words) {
    file("started.out", "");
    child_ = spawn("exec \"$TRAIN\" " + arguments, "started");
    while (content("started.out").find(words) == std::string::npos) {
      if (::waitpid(child_, nullptr, WNOHANG) != 0) {
        child_ = 0;
        throw std::runtime_error("nd-train ended early: " + content("started.err"));
      }
      ::usleep(500);
    }
  }
  Outcome stop(int signal) {
    ::kill(child_, signal);
    return wait_for(std::exchange(child_, 0), "started");
  }

  /// Holds if two runs' weights differ by at most `tolerance`.
  [[nodiscard]] testing::AssertionResult same_weights(const std::string& a, const std::string& b,
                                                      double tolerance = 0) const {
    const ArrayMap others = load_all(path(b + "/model.safetensors"));
    for (const auto& [name, array] : load_all(path(a + "/model.safetensors"))) {
      if (auto result = matches(array, others.at(name), tolerance); !result)
        return result << " in " << name;
    }
    return testing::AssertionSuccess();
  }

  static constexpr const char* spots = "file = 'spots.csv'\nlabel = 'kind'";
  static constexpr const char* kinds[] = {"été", "冬", "=fall"};

 private:
  [[nodiscard]] pid_t spawn(const std::string& command, const std::string& log) const {
    std::string script =
        fmt::format("cd '{0}'; TRAIN='{1}'; exec >{2}.out 2>{2}.err </dev/null; {3}", path(""),
                    ND_TRAIN, log, command);
    char name[] = "sh", flag[] = "-c";
    char* const arguments[] = {name, flag, script.data(), nullptr};
    pid_t child = 0;
    if (::posix_spawnp(&child, name, nullptr, nullptr, arguments, environ) != 0)
      throw std::runtime_error("cannot start a shell");
    return child;
  }

  [[nodiscard]] Outcome wait_for(pid_t child, const std::string& log) const {
    int status = 0;
    ::waitpid(child, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), content(log + ".out"),
            content(log + ".err")};
  }

  pid_t child_ = 0;
};

}  // namespace nd::test
