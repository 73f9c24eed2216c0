#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dataset/node.h"
#include "preview/picture.h"

namespace headrace::preview {

/// Turns a column's values into the levels of a screen. All pictures of the column share it, so
/// that a darker draw looks darker.
class Brightness {
 public:
  /// `recorded` is undone unless the values show that it no longer applies.
  Brightness(const dataset::Node& column, const std::optional<image::Normalization>& recorded,
             std::span<const Picture* const> pictures);

  [[nodiscard]] uint8_t level_of(float value, size_t channel) const;

  /// Says which values are black and white. It is empty if they are the usual ones.
  [[nodiscard]] const std::string& note() const { return note_; }

 private:
  bool undo(const image::Normalization& recorded, bool mapped,
            std::span<const Picture* const> pictures);

  image::Normalization undone_;
  double black_ = 0;
  double white_ = 255;
  std::string note_;
};

}  // namespace headrace::preview
