#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/column/cells.h"
#include "formats/parquet/schema.h"

namespace headrace::formats {

/// How one of Arrow's arrays lies in the buffers of a record batch.
struct ArrayLayout {
  enum class Form : uint8_t {
    kNull,
    kBits,
    kFixed,   ///< `width` is the size of a value.
    kBinary,  ///< `width` is the size of an offset, as for the three kinds of list below.
    kView,
    kDictionary,  ///< `width` is the size of an index, and the child has the values.
    kStruct,
    kFixedList,  ///< `width` is the number of items.
    kList,
    kListView,
    kMap,
  };

  Form form = Form::kNull;
  std::string name;
  int64_t width = 0;
  int64_t nanoseconds = 0;  ///< The unit of a time.
  int64_t dictionary_id = 0;
  bool signed_indices = false;

  // These count what comes before it in a record batch.
  int64_t node = 0;
  int64_t buffer = 0;  ///< Without the data buffers of views, whose number differs between batches.
  int64_t views = 0;

  Range leaves;  ///< Those below it, numbered as in `ParquetColumn`.
  std::vector<ArrayLayout> children;

  [[nodiscard]] bool is_leaf() const { return form < Form::kStruct; }
  bool operator==(const ArrayLayout&) const = default;
};
HEADRACE_FIELDS(ArrayLayout, form, name, width, nanoseconds, dictionary_id, signed_indices, node,
                buffer, views, leaves, children)

struct IpcSchema {
  std::vector<ParquetColumn> columns;  ///< Those that the table would have in a Parquet file.
  std::vector<ArrayLayout> fields;     ///< The top-level arrays.

  /// The top-level array that `column` is in.
  [[nodiscard]] const ArrayLayout& field_of(const ParquetColumn& column) const;

  bool operator==(const IpcSchema&) const = default;
};
HEADRACE_FIELDS(IpcSchema, columns, fields)

/// Parses the metadata of a schema's message. `nested` is as for `parquet_columns`. Throws
/// IpcDamage.
IpcSchema ipc_schema(Cell metadata, bool nested);

}  // namespace headrace::formats
