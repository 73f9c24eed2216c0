// Loads and stores samples as vectors of floats. Highway includes this once for each instruction
// set. Kernels multiply and add in separate steps, so that all of those sets give the same bits.
#if defined(HEADRACE_FLOAT_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_FLOAT_LANES
#undef HEADRACE_FLOAT_LANES
#else
#define HEADRACE_FLOAT_LANES
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE::float_lanes {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, 8>;
using IntTag = hn::Rebind<int32_t, FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;
inline constexpr ptrdiff_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Floats splat(double value) {
  return hn::Set(kFloats, static_cast<float>(value));
}

/// Returns `value * factor + addend`, rounded twice.
HWY_INLINE Floats scale_add(Floats value, Floats factor, Floats addend) {
  return hn::Add(hn::Mul(value, factor), addend);
}

HWY_INLINE Floats clamp(Floats value, Floats low, Floats high) {
  return hn::Min(hn::Max(value, low), high);
}

template <typename T>
HWY_INLINE Floats load(const T* samples) {
  const hn::Rebind<T, FloatTag> narrow;
  return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(narrow, samples)));
}

/// Values outside the range of `T` become its nearest end.
template <typename T>
HWY_INLINE void store(Ints values, T* samples) {
  const hn::Rebind<T, FloatTag> narrow;
  hn::StoreU(hn::DemoteTo(narrow, values), narrow, samples);
}

template <typename T>
HWY_INLINE void store_truncated(Floats values, T* samples) {
  store(hn::ConvertTo(kInts, values), samples);
}

template <typename T>
HWY_INLINE void store_rounded(Floats values, T* samples) {
  store(hn::NearestInt(values), samples);
}

}  // namespace headrace::image::HWY_NAMESPACE::float_lanes
HWY_AFTER_NAMESPACE();

#endif
