#include "fuse/merged.h"

#include <nd/kernel/dispatch.h>

#include <algorithm>

#define HWY_TARGET_INCLUDE "fuse/merged.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

template <std::size_t tree>
struct Merged {
  static constexpr std::string_view text = kernel::merged_trees[tree];

  static constexpr std::size_t inputs_before(std::size_t at) {
    return static_cast<std::size_t>(std::count(text.begin(), text.begin() + at, '.'));
  }

  static constexpr std::size_t end_of(std::size_t at) {
    if (text[at] == '.') return at + 1;
    return text[at] == 'r' ? end_of(at + 1) : end_of(end_of(at + 1));
  }

  template <std::size_t at, class V>
  static V evaluate(const V* inputs) {
    if constexpr (text[at] == '.') {
      constexpr std::size_t input = inputs_before(at);
      return inputs[input];
    } else if constexpr (text[at] == 'r') {
      return sqrt(evaluate<at + 1>(inputs));
    } else {
      const V a = evaluate<at + 1>(inputs);
      const V b = evaluate<end_of(at + 1)>(inputs);
      constexpr char op = text[at];
      return op == '+' ? a + b : op == '-' ? a - b : op == '*' ? a * b : a / b;
    }
  }

  template <class V, class... Rest>
  V operator()(V first, Rest... rest) const {
    static_assert(end_of(0) == text.size());
    const V inputs[] = {first, rest...};
    return evaluate<0>(inputs);
  }
};

template <class T, std::size_t... tree>
constexpr auto kernels_of(std::index_sequence<tree...> /*trees*/) {
  return std::array<kernel::MapFunction, sizeof...(tree)>{
      function_kernel<T, Merged<tree>, Merged<tree>::inputs_before(Merged<tree>::text.size())>...};
}

constexpr std::make_index_sequence<kernel::merged_trees.size()> every_tree;
constexpr std::array merged_kernels{kernels_of<float>(every_tree), kernels_of<double>(every_tree)};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
nd::kernel::MapFunction nd::kernel::merged_kernel(std::size_t tree, DType dtype) {
  return ND_DISPATCH(merged_kernels)[dtype == f32 ? 0 : 1][tree];
}
#endif
