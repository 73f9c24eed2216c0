#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

// A decoder for raw Snappy blocks. A Parquet page of small integers compresses to two tiny elements
// for each value, and the packaged builds of the reference library make a function call for each
// element. See docs/architecture.md.
namespace headrace::formats::snappy {

/// `decompress` may write this far past the content's end.
inline constexpr int64_t kSlackBytes = 64;

/// Returns the size of a block's content, or nothing if no block of that length could hold so much.
std::optional<int64_t> content_bytes(std::span<const std::byte> block);

/// Writes the content to `out`, which must have room for it and `kSlackBytes` more. Returns false
/// for a damaged block.
[[nodiscard]] bool decompress(std::span<const std::byte> block, std::byte* out);

/// The same, but it may stop once it has written the first `bytes` of the content.
[[nodiscard]] bool decompress_start(std::span<const std::byte> block, int64_t bytes,
                                    std::byte* out);

}  // namespace headrace::formats::snappy
