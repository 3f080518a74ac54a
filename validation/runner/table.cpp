#include "validation/table.h"

#include <map>
#include <stdexcept>

namespace nd::validation {
namespace {

std::multimap<std::string, void (*)(Table&)>& families() {
  static std::multimap<std::string, void (*)(Table&)> registry;
  return registry;
}

}  // namespace

Family::Family(const char* name, void (*add_rows)(Table&)) { families().emplace(name, add_rows); }

Table Table::registered() {
  Table table;
  for (const auto& [name, add_rows] : families()) {
    table.begin_family(name);
    add_rows(table);
  }
  return table;
}

void Table::add(Case row) {
  if (!row.run) throw std::invalid_argument("row " + row.name + " has nothing to run");
  rows_.push_back({family_, std::move(row)});
}

}  // namespace nd::validation
