#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::formats {

/// Bit-packed values come in groups of eight, so a group has as many bytes as a value has bits.
inline constexpr int64_t kPackedGroup = 8;
inline constexpr unsigned kMaxBitWidth = 32;

/// `unpack_groups` may read this far past its last group.
inline constexpr int64_t kUnpackSlackBytes = 16;

/// Unpacks values of `width` bits, and returns the highest. For bytes the width is at most eight.
uint32_t unpack_groups(const std::byte* in, unsigned width, int64_t groups, uint32_t* out);
uint32_t unpack_groups(const std::byte* in, unsigned width, int64_t groups, uint8_t* out);

}  // namespace headrace::formats
