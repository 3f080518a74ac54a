#include <nd/core/settings.h>
#include <nd/kernel/dispatch.h>
#include <nd/kernel/fail.h>
#include <nd/runtime/simd.h>

#include <hwy/targets.h>

#include <array>
#include <cstdlib>

namespace nd {
namespace {

using kernel::Target;

struct KnownTarget {
  Target target;
  std::int64_t highway_bit;
  const char* name;
};

constexpr std::array<KnownTarget, 3> known_targets{{
    {Target::avx512, HWY_AVX3, "avx512"},
    {Target::avx2, HWY_AVX2, "avx2"},
    {Target::baseline, HWY_STATIC_TARGET, "baseline"},
}};

bool is_usable(const KnownTarget& known) {
  // Highway's NEON target also asks for the AES instructions, which no kernel here uses.
  const std::int64_t supported = hwy::SupportedTargets() | HWY_NEON | HWY_EMU128;
  return (known.highway_bit & supported & HWY_TARGETS) != 0;
}

Target target_named(std::string_view op, std::string_view name) {
  const std::vector<std::string> usable = simd_targets();
  const std::string& spelling = usable[find_name(op, "SIMD target", name, usable)];
  for (const KnownTarget& known : known_targets) {
    if (spelling == known.name) return known.target;
  }
  return Target::baseline;
}

}  // namespace

std::atomic<Target> kernel::state::target{Target::unknown};

Target kernel::state::choose_target() {
  const char* wanted = std::getenv("ND_SIMD");
  const bool is_named = wanted != nullptr && *wanted != '\0';
  return target = target_named("ND_SIMD", is_named ? wanted : simd_targets().front());
}

std::string simd_target() {
  for (const KnownTarget& known : known_targets) {
    if (known.target == kernel::active_target()) return known.name;
  }
  return {};
}

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const KnownTarget& known : known_targets) {
    if (is_usable(known)) names.emplace_back(known.name);
  }
  if (names.empty())
    fail<Error>("this CPU lacks {}, which nd needs", hwy::TargetName(HWY_STATIC_TARGET));
  return names;
}

void set_simd_target(std::string_view name) {
  kernel::state::target = target_named("set_simd_target", name);
}

}  // namespace nd
