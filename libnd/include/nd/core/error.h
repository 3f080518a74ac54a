#pragma once

#include <nd/core/api.h>

#include <stdexcept>

namespace nd {

/// The base of every failure. The message names the op, the rule and the values.
class ND_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes or axes that do not fit the op.
class ND_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// A dtype that the op does not take, or a result that its output cannot hold.
class ND_API DTypeError : public Error {
 public:
  using Error::Error;
};

/// An index outside its axis.
class ND_API IndexError : public Error {
 public:
  using Error::Error;
};

/// An argument whose value breaks a rule, or a write to an array that cannot take one.
class ND_API ValueError : public Error {
 public:
  using Error::Error;
};

/// The system refused memory. The library stays usable.
class ND_API MemoryError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read, understood or written.
class ND_API IoError : public Error {
 public:
  using Error::Error;
};

/// A matrix that is singular, indefinite or not finite, or a factorisation that did not converge.
class ND_API LinalgError : public Error {
 public:
  using Error::Error;
};

/// A BLAS back end or a plugin that cannot be loaded or used.
class ND_API BackendError : public Error {
 public:
  using Error::Error;
};

}  // namespace nd
