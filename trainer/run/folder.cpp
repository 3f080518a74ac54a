#include "run/folder.h"

#include <nd/runtime/threads.h>
#include <sys/file.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "model/model.h"

namespace nd::trainer {
namespace {

namespace fs = std::filesystem;

constexpr const char* metrics_name = "metrics.jsonl";
constexpr const char* curves_name = "curves.svg";

}  // namespace

RunFolder::RunFolder(std::string path, bool resumes) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) fail<IoError>("cannot make the folder '{}': {}", path_, error.message());
  // The system lets go of the lock however the process ends.
  lock_.reset(std::fopen(file(".lock").c_str(), "ae"));
  if (lock_ == nullptr || ::flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) fail<IoError>("another process is training into '{}'", path_);
    fail<IoError>("cannot write to '{}': {}", path_, std::strerror(errno));
  }

  const bool has_checkpoint = fs::exists(checkpoint_path());
  if (has_checkpoint && !resumes)
    fail<IoError>("'{}' holds a run; add --resume to go on with it, or set output.dir", path_);
  for (const char* name : {model_file_name, metrics_name, curves_name}) {
    if (!has_checkpoint && fs::exists(file(name)))
      fail<IoError>("'{}' holds {} but no checkpoint to resume from; set output.dir", path_, name);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    const bool is_left_by_crash = name.starts_with(".nd-") && name.ends_with(".tmp");
    if (resumes && is_left_by_crash) fs::remove(entry, error);
  }
}

std::string RunFolder::checkpoint_path() const { return file("checkpoint.safetensors"); }

std::optional<Archive> RunFolder::load_checkpoint() const {
  if (!fs::exists(checkpoint_path())) return std::nullopt;
  return load_archive(checkpoint_path());
}

void RunFolder::save(Archive checkpoint) {
  finish();
  saving_ = std::async(std::launch::async, [this, checkpoint = std::move(checkpoint)] {
    const SerialScope serial;
    save_archive(checkpoint_path(), "checkpoint", checkpoint);
  });
}

void RunFolder::save(Archive checkpoint, Archive model, History history) {
  finish();
  saving_ =
      std::async(std::launch::async, [this, checkpoint = std::move(checkpoint),
                                      model = std::move(model), history = std::move(history)] {
        const SerialScope serial;
        save_archive(checkpoint_path(), "checkpoint", checkpoint);
        save_archive(file(model_file_name), "model", model);
        write_file(file(curves_name), history.curves());
        write_metrics(history);
      });
}

// The first write replaces what a killed run left. Later ones append, so that `tail -f` works.
void RunFolder::write_metrics(const History& history) {
  const std::string path = file(metrics_name), lines = history.json_lines(epochs_in_metrics_);
  if (std::exchange(epochs_in_metrics_, history.epochs()) == 0) return write_file(path, lines);
  const std::unique_ptr<std::FILE, CloseFile> out(std::fopen(path.c_str(), "ae"));
  if (out == nullptr || std::fputs(lines.c_str(), out.get()) < 0 || std::fflush(out.get()) != 0)
    fail<IoError>("cannot write '{}': {}", path, std::strerror(errno));
}

void RunFolder::poll() {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    saving_.get();
}

void RunFolder::finish() {
  if (saving_.valid()) saving_.get();
}

}  // namespace nd::trainer
