#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/column/cells.h"

namespace headrace::formats {

/// The result of Pillow's `Image.tobytes`, with the mode and size that are needed to read it.
struct PillowPixels {
  std::string_view mode;
  int64_t width = 0;
  int64_t height = 0;
  Cell bytes;

  /// Whether the mode is one that we know, and the bytes are as many as it needs.
  [[nodiscard]] bool readable() const;

  /// Writes what Pillow's `convert("RGB")` would.
  void to_rgb(std::byte* out) const;
};

}  // namespace headrace::formats
