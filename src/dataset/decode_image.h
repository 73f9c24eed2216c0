#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataset/transform.h"
#include "headrace/error.h"
#include "headrace/image.h"

namespace headrace {

/// One row's image cannot be decoded, now or ever: the only failure that a loader may skip.
class BadImageError : public DataError {
 public:
  explicit BadImageError(const std::string& reason) : DataError(reason + kRemedy) {}

  /// The message without its remedy.
  [[nodiscard]] std::string reason() const {
    const std::string message = what();
    return message.substr(0, message.rfind(kRemedy));
  }

 private:
  static constexpr const char* kRemedy =
      ". With on_error='skip' a loader passes over such rows, unless it decodes them for a cache()";
};

/// `draw_index` counts the random transforms that came before on this column, and keeps their draws
/// apart. `arguments` spells out `steps`.
NodePtr decode_image_node(const NodePtr& input, const std::vector<image::Step>& steps,
                          int64_t draw_index, const std::string& arguments);

}  // namespace headrace
