// Turns a cheap formula of two inputs into a SlabFunction. Compiled once per target.

#if defined(ND_ELEMENTWISE_SLAB_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_ELEMENTWISE_SLAB_INL_H
#undef ND_ELEMENTWISE_SLAB_INL_H
#else
#define ND_ELEMENTWISE_SLAB_INL_H
#endif

#include <nd/kernel/map.h>
#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// One row of an input, which is dense or else holds one value.
template <class T, bool is_dense>
class SlabRow {
 public:
  HWY_INLINE explicit SlabRow(const T* start) : start_(start), value_(is_dense ? 0 : *start) {}

  template <class... Count>
  [[nodiscard]] HWY_INLINE Vec<T> load(std::int64_t at, Count... tail) const {
    return is_dense ? Vec<T>::load(start_ + at, tail...) : value_;
  }

 private:
  const T* start_;
  Vec<T> value_;
};

template <class Formula, class T, class A, class B>
HWY_INLINE void compute_row(T* result, A a, B b, std::int64_t length) {
  constexpr std::int64_t lanes = Vec<T>::lanes;
  if (length < lanes) return Formula()(a.load(0, length), b.load(0, length)).store(result, length);
  const auto at = [&](std::int64_t i) HWY_ATTR { return Formula()(a.load(i), b.load(i)); };
  // The ends overlap the vectors between them, and the result may be an input. So they are
  // computed first and stored last.
  const Vec<T> head = at(0);
  const Vec<T> tail = at(length - lanes);
  // Aligning a short row would cost more in mispredicted loop ends than it saves.
  const auto past_boundary =
      static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(result) / sizeof(T) % lanes);
  std::int64_t i = length < 32 * lanes ? lanes : lanes - past_boundary;
#pragma GCC unroll 2
  for (; i < length - lanes; i += lanes) at(i).store(result + i);
  head.store(result);
  tail.store(result + length - lanes);
}

template <class T, class Formula, bool is_a_dense, bool is_b_dense>
HWY_INLINE void compute_slab(const kernel::Slab& given) {
  const kernel::Slab slab =
      given;  // a vector store might change `given`, for all the compiler knows
  for (std::int64_t layer = 0; layer < slab.extents[2]; ++layer) {
    T* result = static_cast<T*>(slab.data[0]) + layer * slab.strides[0][2];
    const T* a = static_cast<T*>(slab.data[1]) + layer * slab.strides[1][2];
    const T* b = static_cast<T*>(slab.data[2]) + layer * slab.strides[2][2];
    for (std::int64_t row = 0; row < slab.extents[1]; ++row) {
      compute_row<Formula>(result + row * slab.strides[0][1],
                           SlabRow<T, is_a_dense>(a + row * slab.strides[1][1]),
                           SlabRow<T, is_b_dense>(b + row * slab.strides[2][1]), slab.extents[0]);
    }
  }
}

template <class T, class Formula>
HWY_FLATTEN void slab_kernel(const kernel::Slab& slab) {
  if (slab.strides[1][0] == 0) return compute_slab<T, Formula, false, true>(slab);
  if (slab.strides[2][0] == 0) return compute_slab<T, Formula, true, false>(slab);
  compute_slab<T, Formula, true, true>(slab);
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
