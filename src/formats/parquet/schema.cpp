#include "formats/parquet/schema.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>

#include "core/limits.h"
#include "formats/parquet/arrow_metadata.h"
#include "formats/parquet/tensor_shape.h"

namespace headrace::formats {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::Node;
using parquet::schema::PrimitiveNode;

DType integer_dtype(const parquet::IntLogicalType& type) {
  switch (type.bit_width()) {
    case 8:
      return type.is_signed() ? DType::kInt8 : DType::kUInt8;
    case 16:
      return type.is_signed() ? DType::kInt16 : DType::kUInt16;
    case 32:
      return type.is_signed() ? DType::kInt32 : DType::kUInt32;
    default:
      return type.is_signed() ? DType::kInt64 : DType::kUInt64;
  }
}

Field unsupported(std::string stored_type) {
  return {.kind = Kind::kUnsupported, .stored_type = std::move(stored_type)};
}

Field time_field(std::string type) {
  return {.dtype = DType::kInt64, .time_type = std::move(type)};
}

template <typename Logical>
Field time_field(const std::string& sort, const parquet::LogicalType& logical) {
  using Unit = parquet::LogicalType::TimeUnit;
  const auto unit = dynamic_cast<const Logical&>(logical).time_unit();
  if (unit == Unit::MILLIS) return time_field(sort + "[ms]");
  return time_field(sort + (unit == Unit::MICROS ? "[us]" : "[ns]"));
}

Field physical_field(Physical physical) {
  switch (physical) {
    case Physical::kBool:
      return {.dtype = DType::kBool};
    case Physical::kInt32:
      return {.dtype = DType::kInt32};
    case Physical::kInt64:
      return {.dtype = DType::kInt64};
    case Physical::kInt96:
      return time_field("datetime64[ns]");
    case Physical::kFloat:
      return {.dtype = DType::kFloat32};
    case Physical::kDouble:
      return {.dtype = DType::kFloat64};
    default:
      return {.kind = Kind::kBytes};
  }
}

Field value_field(const parquet::LogicalType& logical, const ParquetColumn& column) {
  if (logical.is_int()) {
    return {.dtype = integer_dtype(dynamic_cast<const parquet::IntLogicalType&>(logical))};
  }
  if (logical.is_decimal()) {
    return {.dtype = column.decimal_scale == 0 ? DType::kInt64 : DType::kFloat64};
  }
  if (logical.is_float16()) return {.dtype = DType::kFloat16};
  if (logical.is_null()) return {.dtype = DType::kFloat64};
  if (logical.is_string() || logical.is_enum() || logical.is_JSON()) return {.kind = Kind::kString};
  if (logical.is_date()) return time_field("datetime64[D]");
  if (logical.is_timestamp()) {
    return time_field<parquet::TimestampLogicalType>("datetime64", logical);
  }
  if (logical.is_time()) return time_field<parquet::TimeLogicalType>("timedelta64", logical);
  if (logical.is_interval()) return unsupported("Interval");
  return physical_field(column.physical);
}

/// Returns the field whose rows are lists or tensors of `values`, with the extents `axes`.
Field with_axes(Field values, std::vector<int64_t> axes) {
  if (axes.empty() || values.kind == Kind::kUnsupported) return values;
  if (values.ragged()) {
    if (axes.size() > 1) return unsupported("List of lists");
    return {.kind = values.kind == Kind::kString ? Kind::kStringList : Kind::kBytesList};
  }
  if (axes.front() == kAnyLength) {
    values.kind = Kind::kList;
    axes.erase(axes.begin());
  }
  int64_t count = 1;
  for (const int64_t extent : axes) {
    if (extent == kAnyLength) return unsupported("List of lists");
    if (extent < 1 || extent > kMaxRowBytes / size_of(values.dtype) / count)
      return unsupported("Empty or huge tensor");
    count *= extent;
  }
  values.shape = std::move(axes);
  return values;
}

int count_leaves(const Node& node) {
  if (node.is_primitive()) return 1;
  const auto& group = dynamic_cast<const GroupNode&>(node);
  int leaves = 0;
  for (int i = 0; i < group.field_count(); ++i) leaves += count_leaves(*group.field(i));
  return leaves;
}

/// Whether `group` is the struct of bytes and path in which Hugging Face stores an image or a
/// sound.
bool is_file_struct(const GroupNode& group) {
  return group.field_count() == 2 && group.FieldIndex("bytes") >= 0 &&
         group.FieldIndex("path") >= 0;
}

class SchemaWalk {
 public:
  explicit SchemaWalk(const parquet::FileMetaData& metadata) {
    if (const auto& entries = metadata.key_value_metadata()) {
      if (const auto schema = entries->Get("ARROW:schema"); schema.ok())
        arrow_fields_ = arrow_field_infos(*schema);
      by_spark_ = std::ranges::any_of(entries->keys(), [](const std::string& key) {
        return key.starts_with("org.apache.spark");
      });
    }
    const GroupNode& root = *metadata.schema()->group_node();
    for (int i = 0; i < root.field_count(); ++i) visit(*root.field(i), root.field(i)->name(), {});
  }

  std::vector<ParquetColumn> columns;

 private:
  static void descend(const Node& node, ParquetColumn& path) {
    if (node.is_repeated() && path.list_depth++ == 0) path.list_level = path.value_level;
    if (!node.is_required()) ++path.value_level;
    if (node.is_repeated()) path.item_level = path.value_level;
  }

  void visit(const Node& node, const std::string& name, ParquetColumn path) {
    descend(node, path);
    if (node.is_primitive()) {
      add_leaf(dynamic_cast<const PrimitiveNode&>(node), name, path);
      return;
    }
    const auto& group = dynamic_cast<const GroupNode&>(node);
    if (group.logical_type()->is_map() ||
        group.converted_type() == parquet::ConvertedType::MAP_KEY_VALUE) {
      columns.push_back({.field = unsupported("Map")});
      columns.back().field.name = name;
      leaves_ += count_leaves(group);
    } else if (group.logical_type()->is_list() && group.field_count() == 1) {
      visit_items(group, name, path);
    } else {
      visit_fields(group, name, path);
    }
  }

  /// The standard list encoding wraps each item in a repeated group. The legacy encodings repeat
  /// the item itself.
  void visit_items(const GroupNode& list, const std::string& name, ParquetColumn path) {
    const Node& repeated = *list.field(0);
    const auto* wrapper = dynamic_cast<const GroupNode*>(&repeated);
    if (wrapper == nullptr || wrapper->field_count() != 1 || wrapper->name() == "array" ||
        wrapper->name() == list.name() + "_tuple") {
      visit(repeated, name, std::move(path));
      return;
    }
    descend(repeated, path);
    visit(*wrapper->field(0), name, std::move(path));
  }

  void visit_fields(const GroupNode& group, const std::string& name, const ParquetColumn& path) {
    const size_t first = columns.size();
    for (int i = 0; i < group.field_count(); ++i) {
      visit(*group.field(i), name + "." + group.field(i)->name(), path);
    }
    if (!is_file_struct(group) || columns.size() != first + 2) return;
    ParquetColumn content = columns[first + group.FieldIndex("bytes")];
    content.field.name = name;
    columns[first].hidden = columns[first + 1].hidden = true;
    columns.push_back(std::move(content));
  }

  void add_leaf(const PrimitiveNode& node, const std::string& name, ParquetColumn column) {
    const parquet::LogicalType& logical = *node.logical_type();
    column.leaf = leaves_++;
    column.physical = static_cast<Physical>(node.physical_type());
    column.type_length = node.type_length();
    column.typeless = logical.is_null();
    if (logical.is_decimal()) {
      column.decimal_scale = dynamic_cast<const parquet::DecimalLogicalType&>(logical).scale();
    }
    Field values = value_field(logical, column);
    // Spark keeps microseconds, and has dates that nanoseconds cannot reach.
    if (by_spark_ && column.physical == Physical::kInt96) values.time_type = "datetime64[us]";
    std::vector<int64_t> axes(column.list_depth, kAnyLength);
    if (const auto found = arrow_fields_.find(name); found != arrow_fields_.end()) {
      const ArrowFieldInfo& info = found->second;
      if (!axes.empty() && !info.axes.empty()) axes = info.axes;
      if (values == Field{.dtype = DType::kInt64}) values.time_type = info.time_type;
      if (!info.unsupported.empty()) values = unsupported(info.unsupported);
    }
    column.field = with_axes(std::move(values), std::move(axes));
    column.field.name = name;
    columns.push_back(std::move(column));
  }

  std::map<std::string, ArrowFieldInfo> arrow_fields_;
  bool by_spark_ = false;
  int leaves_ = 0;
};

}  // namespace

std::vector<ParquetColumn> parquet_columns(const parquet::FileMetaData& metadata) {
  return SchemaWalk(metadata).columns;
}

}  // namespace headrace::formats
