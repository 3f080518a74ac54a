#pragma once

#include <cstdint>

namespace nd::updaters {

/// While it lives, this thread's arithmetic gives 0 for subnormal results. Moments decay into that
/// range under zero gradients and would stay there, at many times the cost of normal numbers.
/// No thread may be started under it: the new thread would inherit the mode.
class FlushScope {
 public:
  FlushScope();
  ~FlushScope();
  FlushScope(const FlushScope&) = delete;
  FlushScope& operator=(const FlushScope&) = delete;

 private:
  std::uint64_t saved_mode_;
};

}  // namespace nd::updaters
