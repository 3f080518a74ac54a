#pragma once

#include <array>
#include <cstdio>
#include <exception>

namespace nd::updaters {

/// Stops exceptions at the edge of C, and keeps the last one's message.
class LastError {
 public:
  /// Runs `action`. Returns false if it threw.
  template <class Action>
  bool guard(const Action& action) noexcept {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      keep(error.what());
    } catch (...) {
      keep("an exception of an unknown type");
    }
    return false;
  }

  [[nodiscard]] const char* message() const { return text_.data(); }

 private:
  // The buffer is fixed, since the failure may be that memory ran out.
  void keep(const char* text) { std::snprintf(text_.data(), text_.size(), "%s", text); }

  std::array<char, 1024> text_{};
};

}  // namespace nd::updaters
