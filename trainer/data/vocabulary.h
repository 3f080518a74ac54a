#pragma once

#include <unordered_map>

#include "config/value.h"

namespace nd::trainer {

/// How texts become tokens, and the number of each token.
class Vocabulary {
 public:
  /// The number of the token that comes before and after each text.
  static constexpr std::int32_t boundary = 0;

  /// Without tokens, for a model that takes no text.
  Vocabulary() = default;
  /// The one whose `names()` these are.
  Vocabulary(bool splits_words, Names names);
  /// The `most` commonest tokens of `texts[rows[i]]`.
  Vocabulary(bool splits_words, const Names& texts, const std::vector<std::int64_t>& rows,
             std::int64_t most);

  [[nodiscard]] const Names& names() const { return names_; }
  /// Adds the numbers of the tokens of `text`, and then `boundary`, to `numbers`.
  void append(const std::string& text, std::vector<std::int32_t>& numbers) const;

 private:
  bool splits_words_ = false;
  Names names_;
  std::unordered_map<std::string, std::int32_t> numbers_;
};

}  // namespace nd::trainer
