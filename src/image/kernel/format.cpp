#include "image/kernel/format.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/column/convert.h"
#include "core/column/short_floats.h"
#include "core/vector_clones.h"
#include "image/kernel/kernel.h"

namespace headrace::image {
namespace {

/// This many pixels are converted at a time, so that intermediate values stay in the first-level
/// cache.
constexpr int64_t kStripPixels = 256;
constexpr int64_t kStripValues = 3 * kStripPixels;

template <typename T>
HEADRACE_VECTOR_CLONES void interleave_planes(const T* __restrict planes, int64_t area,
                                              int64_t count, T* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    for (int c = 0; c < 3; ++c) out[(3 * i) + c] = planes[(c * area) + i];
  }
}

/// A normalisation for each value of a strip.
struct StripScales {
  std::array<float, kStripValues> offset;
  std::array<float, kStripValues> scale;
};

template <typename T>
HEADRACE_VECTOR_CLONES void normalize_strip(const T* __restrict levels, int64_t count,
                                            const StripScales& __restrict scales, DType dtype,
                                            std::byte* __restrict out) {
  const auto value = [&](int64_t i) {
    return (static_cast<float>(levels[i]) - scales.offset[i]) * scales.scale[i];
  };
  auto* const shorts = reinterpret_cast<uint16_t*>(out);
  if (dtype == DType::kFloat16) {
    for (int64_t i = 0; i < count; ++i) shorts[i] = float16_bits(value(i));
  } else if (dtype == DType::kBFloat16) {
    for (int64_t i = 0; i < count; ++i) shorts[i] = bfloat16_bits(value(i));
  } else {
    for (int64_t i = 0; i < count; ++i) reinterpret_cast<float*>(out)[i] = value(i);
  }
}

template <typename T>
void write_normalized(const T* planes, int channels, int64_t area, Format format,
                      const Normalization& normalization, std::byte* out) {
  const int64_t width = size_of(format.dtype);
  StripScales scales;
  if (!format.channels_last) {
    for (int c = 0; c < channels; ++c) {
      scales.offset.fill(normalization.offset[c]);
      scales.scale.fill(normalization.scale[c]);
      for (int64_t i = c * area, end = i + area; i < end; i += kStripValues) {
        normalize_strip(planes + i, std::min(kStripValues, end - i), scales, format.dtype,
                        out + (i * width));
      }
    }
  } else {
    for (int64_t i = 0; i < kStripValues; ++i) {
      scales.offset[i] = normalization.offset[i % 3];
      scales.scale[i] = normalization.scale[i % 3];
    }
    std::array<T, kStripValues> levels;
    for (int64_t i = 0; i < area; i += kStripPixels) {
      const int64_t count = std::min(kStripPixels, area - i);
      interleave_planes(planes + i, area, count, levels.data());
      normalize_strip(levels.data(), 3 * count, scales, format.dtype, out + (3 * i * width));
    }
  }
}

template <typename T>
void write_changed(const Planes& planes, const Output& out) {
  const T* const samples = planes.plane<T>(0);
  const int64_t pixels = area(planes.size);
  if (out.normalization != nullptr) {
    write_normalized(samples, planes.channels, pixels, out.format, *out.normalization, out.data);
  } else if (out.format.channels_last) {
    interleave_planes(samples, pixels, pixels, reinterpret_cast<T*>(out.data));
  } else {
    convert(reinterpret_cast<const std::byte*>(samples),
            sizeof(T) == 1 ? DType::kUInt8 : DType::kUInt16, out.data, out.format.dtype,
            pixels * planes.channels);
  }
}

}  // namespace

void write_in_format(const Planes& planes, const Output& out) {
  if (!out.is_direct(planes.sample_bytes)) {
    planes.sample_bytes == 1 ? write_changed<uint8_t>(planes, out)
                             : write_changed<uint16_t>(planes, out);
  } else if (out.normalization != nullptr) {
    write_planes(planes.view(), {out.data, out.normalization});
  } else {
    std::memcpy(out.data, planes.data, planes.bytes());
  }
}

}  // namespace headrace::image
