#include <fnmatch.h>
#include <nd/kernel/fail.h>

#include "parts.h"

namespace nd::updaters {
namespace {

std::string_view name_of(const Item& item) {
  return item.segment != nullptr ? std::string_view(item.segment->name) : std::string_view();
}

}  // namespace

void Membership::add(const Group& group) {
  groups_.push_back(group);
  is_current_ = false;
}

const std::vector<std::size_t>& Membership::of(std::string_view op, std::span<const Item> items) {
  is_current_ = is_current_ && names_.size() == items.size();
  for (std::size_t k = 0; is_current_ && !groups_.empty() && k < items.size(); ++k) {
    is_current_ = names_[k] == name_of(items[k]);
  }
  if (is_current_) return members_;

  names_.clear();
  for (const Item& item : items) names_.emplace_back(name_of(item));
  members_.assign(items.size(), 0);
  // Backwards, so that the first group that names an array has the last word.
  for (std::size_t number = groups_.size(); number > 0; --number) {
    for (const std::size_t position : groups_[number - 1].positions) {
      if (position >= items.size()) {
        fail("{}: group {} names position {}, but the step has {} array(s)", op, number, position,
             items.size());
      }
      members_[position] = number;
    }
    for (const std::string& pattern : groups_[number - 1].names) {
      bool matches_any = false;
      for (std::size_t k = 0; k < items.size(); ++k) {
        if (pattern != names_[k] && fnmatch(pattern.c_str(), names_[k].c_str(), 0) != 0) continue;
        members_[k] = number;
        matches_any = true;
      }
      if (!matches_any) fail("{}: '{}' of group {} matches no array's name", op, pattern, number);
    }
  }
  is_current_ = true;
  return members_;
}

}  // namespace nd::updaters
