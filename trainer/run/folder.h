#pragma once

#include <cstdio>
#include <future>
#include <memory>
#include <optional>

#include "base/archive.h"
#include "run/history.h"

namespace nd::trainer {

/// `output.dir`, which this process alone may write while the object lives.
///
/// The checkpoint is written before the files that follow from it, so whenever the process dies,
/// a resumed run can make those again. Writing overlaps training, one save at a time.
class RunFolder {
 public:
  /// Refuses a folder that another process holds, and unless `resumes`, one that has a run in it.
  RunFolder(std::string path, bool resumes);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string checkpoint_path() const;
  /// The checkpoint, if there is one.
  [[nodiscard]] std::optional<Archive> load_checkpoint() const;

  /// Starts to write a checkpoint.
  void save(Archive checkpoint);
  /// Starts to write a checkpoint from the end of an epoch, and then the results.
  void save(Archive checkpoint, Archive model, History history);
  /// Throws what a save that has ended ran into.
  void poll();
  /// Waits for the save that is under way, and throws what it ran into.
  void finish();

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[nodiscard]] std::string file(const char* name) const { return path_ + '/' + name; }
  void write_metrics(const History& history);

  std::string path_;
  std::unique_ptr<std::FILE, CloseFile> lock_;
  std::int64_t epochs_in_metrics_ = 0;
  std::future<void> saving_;  ///< Last, so that its destructor waits before the lock goes.
};

}  // namespace nd::trainer
