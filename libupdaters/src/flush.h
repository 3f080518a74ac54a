#pragma once

#include <nd/kernel/float_mode.h>

namespace nd::updaters {

/// While it lives, this thread's arithmetic gives 0 for subnormal results. Moments decay into that
/// range under zero gradients and would stay there, at many times the cost of normal numbers.
/// No thread may be started under it: the new thread would inherit the mode.
class FlushScope {
 public:
  FlushScope() { saved_mode_.flushing().adopt(); }
  ~FlushScope() { saved_mode_.adopt(); }
  FlushScope(const FlushScope&) = delete;
  FlushScope& operator=(const FlushScope&) = delete;

 private:
  kernel::FloatMode saved_mode_;
};

}  // namespace nd::updaters
