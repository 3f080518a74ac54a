#pragma once

#include "validation/table.h"

namespace nd::validation {

/// Loads the updater plugin at `path`, and adds the family "plugin" with rows for each of its
/// rules.
void add_plugin_rows(Table& table, const std::string& path);

}  // namespace nd::validation
