#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace headrace::formats {

/// What the Arrow schema in a footer says about a column, beyond Parquet's own schema.
struct ArrowFieldInfo {
  /// The extents of its lists and tensors, outermost first. Some may be `kAnyLength`.
  std::vector<int64_t> axes;
  std::string time_type;    ///< This is set if it holds durations.
  std::string unsupported;  ///< The name of its type, if that cannot be read.
  std::string zone;
  bool ordered = false;  ///< Whether it is a dictionary with an order.
};

/// The key of a footer's metadata that holds the Arrow schema, as an IPC message in base64.
inline constexpr const char* kArrowSchemaKey = "ARROW:schema";

/// The key of a field's metadata that names the type of a column which could not be stored.
inline constexpr const char* kUnsupportedKey = "headrace:unsupported";

/// Arrow hands the metadata of an extension type to whoever has registered it, and Ray would then
/// unpickle it. This renames the key, in any encoding of a schema, so that it stays plain metadata.
std::string without_extension_types(std::string bytes);

/// Parses the "ARROW:schema" value of a footer, and returns the fields by dotted name. The result
/// is empty if the value is malformed.
std::map<std::string, ArrowFieldInfo> arrow_field_infos(const std::string& encoded_schema);

}  // namespace headrace::formats
