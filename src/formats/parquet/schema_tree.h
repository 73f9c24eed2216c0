#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/parquet/arrow_metadata.h"
#include "formats/parquet/schema.h"

namespace headrace::formats {

/// A file's schema, before it is cut into columns.
struct SchemaTree {
  NestedNode root;                    ///< A struct of the top-level fields.
  std::vector<ParquetColumn> leaves;  ///< Each has a dotted name, and the type of a single value.
  std::map<std::string, ArrowFieldInfo> arrow_fields;
};

/// `metadata` may be null.
SchemaTree schema_tree(const parquet::SchemaDescriptor& schema,
                       const arrow::KeyValueMetadata* metadata);

inline Field unsupported_field(std::string stored_type) {
  return {.kind = Kind::kUnsupported, .stored_type = std::move(stored_type)};
}

}  // namespace headrace::formats
