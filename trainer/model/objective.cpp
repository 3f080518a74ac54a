#include "model/objective.h"

#include <nd/ops/create.h>

#include <algorithm>

#include "config/named.h"
#include "data/classes.h"

namespace nd::trainer {
namespace {

struct ClassLoss {
  std::string_view name;
  const char* activation;
  bool is_binary;
  bool is_signed;  ///< Labels are -1 and 1.
};

constexpr ClassLoss class_losses[] = {
    {"sparse_mcxent", "softmax", false, false}, {"mcxent", "softmax", false, false},
    {"kld", "softmax", false, false},           {"binary_xent", "sigmoid", true, false},
    {"fmeasure", "sigmoid", true, false},       {"hinge", "identity", true, true},
    {"squaredhinge", "identity", true, true}};

}  // namespace

Objective::Objective(const Value& model)
    : loss_(model["loss"] ? make_named(model["loss"], nn::loss) : nn::losses::sparse_mcxent()) {
  const auto* found = std::ranges::find(class_losses, loss_.name(), &ClassLoss::name);
  if (found != std::end(class_losses)) {
    takes_classes_ = true;
    is_binary_ = found->is_binary;
    is_signed_ = found->is_signed;
    activation_ = nn::activation(found->activation);
  }
  if (const Value& named = model["output_activation"])
    activation_ = make_named(named, nn::activation);
}

Task Objective::task_for(const Records& records) const {
  if (!records.classes.empty()) return Task::classes;
  if (!records.labels.defined()) return Task::next_token;
  if (!takes_classes_) return Task::numbers;
  const bool are_classes = loss_.takes_class_indices() || records.labels.size() == records.count ||
                           (!is_binary_ && is_one_hot(records.labels));
  return are_classes ? Task::classes : Task::numbers;
}

NDArray Objective::targets(const NDArray& classes, const NDArray& z) const {
  if (loss_.takes_class_indices()) return classes;
  NDArray targets = z.dim(-1) == 1 ? classes.astype(z.dtype()).reshape(z.shape())
                                   : one_hot(classes, z.dim(-1), z.dtype());
  return is_signed_ ? targets.muli(2).subi(1) : targets;
}

NDArray Objective::class_scores(const NDArray& z) const {
  NDArray scores = activation_(z);
  if (z.dim(-1) > 1) return scores;
  return concat({scores.rsub(is_signed_ ? 0 : 1), scores}, -1);
}

}  // namespace nd::trainer
