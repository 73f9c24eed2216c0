#include "formats/parquet/tensor_shape.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/json_depth.h"

namespace headrace::formats {
namespace {

using Shape = std::vector<int64_t>;

constexpr size_t kMaxMetadataBytes = 4096;

std::optional<Shape> pickled_shape(std::string_view bytes) {
  Shape shape;
  while (!bytes.empty()) {
    size_t operand = 0;
    bool extent = false;
    switch (static_cast<uint8_t>(bytes.front())) {
      case '.':
        return shape;
      case 'K':
        operand = 1;
        extent = true;
        break;
      case 'M':
        operand = 2;
        extent = true;
        break;
      case 'J':
        operand = 4;
        extent = true;
        break;
      case 0x80:  // The protocol's version.
      case 'q':   // Remembers an object.
        operand = 1;
        break;
      case 0x95:  // A frame's length.
        operand = 8;
        break;
      default:
        // These build tuples and lists, or remember them.
        if (std::string_view("()t]ea\x85\x86\x87\x94").find(bytes.front()) ==
            std::string_view::npos) {
          return std::nullopt;
        }
    }
    if (bytes.size() <= operand) break;
    if (extent) std::memcpy(&shape.emplace_back(), bytes.data() + 1, operand);
    bytes.remove_prefix(1 + operand);
  }
  return std::nullopt;
}

std::optional<Shape> json_shape(std::string_view text) {
  nlohmann::json json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_object()) {
    const nlohmann::json& order = json["permutation"];
    if (!std::is_sorted(order.begin(), order.end())) return std::nullopt;
    json = nlohmann::json(json["shape"]);
  } else if (json.is_array() && !json.empty() && json[0].is_array()) {
    json = nlohmann::json(json[0]);  // Hugging Face stores the shape, then the dtype.
  }
  if (!json.is_array()) return std::nullopt;
  Shape shape;
  for (const nlohmann::json& extent : json) {
    const bool length = extent.is_number_unsigned() && extent.get<int64_t>() >= 0;
    if (!extent.is_null() && !length) return std::nullopt;
    shape.push_back(extent.is_null() ? kAnyLength : extent.get<int64_t>());
  }
  return shape;
}

}  // namespace

bool is_tensor_type(std::string_view name) {
  return name == "arrow.fixed_shape_tensor" || name == "ray.data.arrow_tensor" ||
         name == "ray.data.arrow_tensor_v2" ||
         (name.starts_with("datasets.features") && name.ends_with("DExtensionType"));
}

std::optional<Shape> tensor_shape(std::string_view metadata) {
  if (metadata.size() > kMaxMetadataBytes) return std::nullopt;
  if (metadata.starts_with('\x80')) return pickled_shape(metadata);
  return nests_too_deep(metadata) ? std::nullopt : json_shape(metadata);
}

}  // namespace headrace::formats
