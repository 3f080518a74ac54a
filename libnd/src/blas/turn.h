#pragma once

namespace nd::blas {

/// Holds, unless `is_reentrant`, the one lock under which back ends are opened and those that are
/// not re-entrant are called. A thread may hold it several times, and a forked child finds it free.
class Turn {
 public:
  explicit Turn(bool is_reentrant = false) : holds_(!is_reentrant) {
    if (holds_) lock();
  }
  ~Turn() {
    if (holds_) unlock();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  static void lock();
  static void unlock();

  bool holds_;
};

}  // namespace nd::blas
