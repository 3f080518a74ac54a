#include "data/vocabulary.h"

#include <algorithm>

#include "base/text.h"

namespace nd::trainer {
namespace {

// Neither name can be split from a text.
const Names reserved_tokens = {"<end>", "<unknown>"};
constexpr std::int32_t unknown = 1;

Names tokens_of(bool splits_words, const std::string& text) {
  if (splits_words) return split_words(text);
  const std::string normal = composed(text);
  const std::vector<std::string_view> characters = split_characters(normal);
  return {characters.begin(), characters.end()};
}

Names commonest_tokens(bool splits_words, const Names& texts, const std::vector<std::int64_t>& rows,
                       std::int64_t most) {
  std::unordered_map<std::string, std::int64_t> counts;
  for (const std::int64_t row : rows) {
    for (const std::string& token : tokens_of(splits_words, texts[row])) ++counts[token];
  }
  std::vector<std::pair<std::int64_t, std::string>> commonest_first;
  for (const auto& [token, count] : counts) commonest_first.emplace_back(-count, token);
  std::sort(commonest_first.begin(), commonest_first.end());
  commonest_first.resize(std::min(most, std::ssize(commonest_first)));
  Names names = reserved_tokens;
  for (const auto& [count, token] : commonest_first) names.push_back(token);
  return names;
}

}  // namespace

Vocabulary::Vocabulary(bool splits_words, Names names)
    : splits_words_(splits_words), names_(std::move(names)) {
  for (const std::string& token : names_) numbers_.emplace(token, numbers_.size());
}

Vocabulary::Vocabulary(bool splits_words, const Names& texts, const std::vector<std::int64_t>& rows,
                       std::int64_t most)
    : Vocabulary(splits_words, commonest_tokens(splits_words, texts, rows, most)) {}

void Vocabulary::append(const std::string& text, std::vector<std::int32_t>& numbers) const {
  for (const std::string& token : tokens_of(splits_words_, text)) {
    const auto found = numbers_.find(token);
    numbers.push_back(found == numbers_.end() ? unknown : found->second);
  }
  numbers.push_back(boundary);
}

}  // namespace nd::trainer
