#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace headrace::formats {

/// What Parquet's own schema does not say about a column.
struct ArrowFieldInfo {
  std::vector<int64_t> axes;  ///< Of its lists and tensors, outermost first; some are kAnyLength.
  std::string time_type;      ///< If it holds durations.
  std::string unsupported;    ///< Its type, if it cannot be read.
};

/// The key of a field's metadata that names the type of a column which could not be stored.
inline constexpr const char* kUnsupportedKey = "headrace:unsupported";

/// Arrow hands the metadata of an extension type to whoever has registered it, and Ray would then
/// unpickle it. This renames the key, in any encoding of a schema, so that it stays plain metadata.
std::string without_extension_types(std::string bytes);

/// By dotted name, from the "ARROW:schema" entry of a footer. Empty if that is malformed.
std::map<std::string, ArrowFieldInfo> arrow_field_infos(const std::string& encoded_schema);

}  // namespace headrace::formats
