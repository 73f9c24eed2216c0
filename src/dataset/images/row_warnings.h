#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "dataset/node.h"
#include "image/processor.h"

namespace headrace::dataset {

/// Tells of values in one column that are unlikely to come out as the user expects. It warns
/// once, for the first row that shows a reason. It is thread-safe.
class RowWarnings {
 public:
  struct Row {
    const std::string& column;
    const RowContext& rows;
    int64_t index;
  };

  /// `beside_8_bits` says that it is paired with an image which has only 8 bits.
  void check_image(const Row& row, const image::Losses& losses, bool beside_8_bits) const;
  void check_mask(const Row& row, const image::Input& mask) const;

  /// `numbers` are the float32 of all of a row's boxes.
  void check_boxes(const Row& row, std::span<const std::byte> numbers) const;

 private:
  void warn_once(const Row& row, std::string_view what) const;

  mutable std::atomic<bool> warned_ = false;
  mutable std::atomic<bool> saw_low_byte_ = false;
  mutable std::atomic<bool> saw_high_byte_ = false;
};

}  // namespace headrace::dataset
