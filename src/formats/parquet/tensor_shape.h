#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace headrace::formats {

/// An axis whose length differs from row to row.
inline constexpr int64_t kAnyLength = -1;

/// Whether `name` is an Arrow extension type for tensors: Arrow's own, Ray's or Hugging Face's.
bool is_tensor_type(std::string_view name);

/// Returns the row shape in the metadata of such a type, or nothing if it is malformed or permutes
/// the axes. Ray's metadata may be a pickled tuple, whose few opcodes are parsed and never
/// executed.
std::optional<std::vector<int64_t>> tensor_shape(std::string_view metadata);

}  // namespace headrace::formats
