#pragma once

#include <cstdint>

namespace headrace::image {

/// Pillow's red, green or blue for cyan, magenta or yellow. Both arguments are inverted, as Adobe
/// stores them in a JPEG file: 255 is no ink.
constexpr uint8_t light_left_by(int ink, int black) {
  return static_cast<uint8_t>(((ink * black) + 127) / 255);
}

}  // namespace headrace::image
