#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

// Raw Snappy blocks. A page of small integers is two elements of a few bytes for each value, and
// the packaged builds of the reference library make a call for each; see docs/architecture.md.
namespace headrace::formats::snappy {

/// `decompress` may write this far past the content's end.
inline constexpr int64_t kSlackBytes = 64;

/// The size of a block's content. Nothing if no block of that length could hold so much.
std::optional<int64_t> content_bytes(std::span<const std::byte> block);

/// Writes the content to `out`, which has room for it and the slack. False for a damaged block.
[[nodiscard]] bool decompress(std::span<const std::byte> block, std::byte* out);

}  // namespace headrace::formats::snappy
