#pragma once

#include <span>
#include <string>

namespace nd::blas {

/// A library opened at run time. It is never closed: BLAS libraries keep threads and exit handlers.
class SharedObject {
 public:
  /// Whose symbols the library's own calls reach.
  enum class Binding {
    own,    ///< Its own and its dependencies', even if the program links another BLAS.
    global  ///< The program's first, as C++ libraries need.
  };

  /// Opens the first of `files` that loads. Throws BackendError with the loader's reasons.
  SharedObject(std::span<const std::string> files, Binding binding);

  /// A symbol of the library or of its dependencies, or null.
  [[nodiscard]] void* address(const std::string& name) const;

  /// `address` as a function.
  template <class Function>
  [[nodiscard]] Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(address(name));
  }

  /// As `find`, but throws BackendError if the symbol is missing.
  template <class Function>
  [[nodiscard]] Function* require(const std::string& name) const {
    if (address(name) == nullptr) fail_missing(name);
    return find<Function>(name);
  }

  /// The file that really defines a symbol, links followed; empty if none does.
  [[nodiscard]] std::string owner(const std::string& name) const;

 private:
  [[noreturn]] void fail_missing(const std::string& name) const;

  void* handle_ = nullptr;
  std::string file_;
};

}  // namespace nd::blas
