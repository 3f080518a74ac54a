#pragma once

#include <nd/core/ndarray.h>

#include <map>
#include <string>

namespace nd {

/// Arrays by name: the contents of a file, or the state of a model, updater, scaler or generator.
using ArrayMap = std::map<std::string, NDArray>;

}  // namespace nd
