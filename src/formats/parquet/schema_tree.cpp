#include "formats/parquet/schema_tree.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/schema.h>

#include <algorithm>

namespace headrace::formats {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::Node;
using parquet::schema::PrimitiveNode;
using NodeShape = NestedNode::Shape;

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
  if (logical.is_interval()) return unsupported_field("Interval");
  return physical_field(column.physical);
}

/// In each call, `path` has the levels and the dotted name of the place in the schema.
class TreeBuilder {
 public:
  TreeBuilder(SchemaTree& tree, bool by_spark) : tree_(tree), by_spark_(by_spark) {}

  NestedNode fields_of(const GroupNode& group, const ParquetColumn& path, bool root = false) {
    NestedNode node{.shape = NodeShape::kStruct, .level = path.value_level};
    node.leaves.begin = std::ssize(tree_.leaves);
    for (int i = 0; i < group.field_count(); ++i) {
      const Node& field = *group.field(i);
      ParquetColumn below = path;
      below.field.name += (root ? "" : ".") + field.name();
      NestedNode child = build(field, below);
      child.name = field.name();
      if (child.leaves.size() > 0) node.children.push_back(std::move(child));
    }
    node.leaves.end = std::ssize(tree_.leaves);
    return node;
  }

 private:
  /// Goes down to `node`, of which `content` makes one occurrence. A repeated node is a list.
  template <typename Content>
  static NestedNode enter(const Node& node, ParquetColumn path, const Content& content) {
    const int16_t above = path.value_level;
    if (!node.is_required()) ++path.value_level;
    if (!node.is_repeated()) return content(path);
    if (path.list_depth++ == 0) path.list_level = above;
    path.item_level = path.value_level;
    NestedNode list{.shape = NodeShape::kList, .level = above, .repetition = path.list_depth};
    list.leaves = list.children.emplace_back(content(path)).leaves;
    return list;
  }

  NestedNode build(const Node& node, const ParquetColumn& above) {
    return enter(node, above, [&](const ParquetColumn& path) {
      if (node.is_primitive()) return leaf_of(dynamic_cast<const PrimitiveNode&>(node), path);
      const auto& group = dynamic_cast<const GroupNode&>(node);
      if (group.field_count() != 1) return fields_of(group, path);
      if (group.logical_type()->is_list()) return items_of(group, path);
      const bool map = group.logical_type()->is_map() ||
                       group.converted_type() == parquet::ConvertedType::MAP_KEY_VALUE;
      return map && group.field(0)->is_group() && group.field(0)->is_repeated()
                 ? entries_of(dynamic_cast<const GroupNode&>(*group.field(0)), path)
                 : fields_of(group, path);
    });
  }

  /// The standard list encoding wraps each item in a repeated group. The legacy encodings repeat
  /// the item itself.
  NestedNode items_of(const GroupNode& list, const ParquetColumn& above) {
    const Node& repeated = *list.field(0);
    const auto* wrapper = dynamic_cast<const GroupNode*>(&repeated);
    if (wrapper == nullptr || wrapper->field_count() != 1 || wrapper->name() == "array" ||
        wrapper->name() == list.name() + "_tuple") {
      return build(repeated, above);
    }
    return enter(repeated, above,
                 [&](const ParquetColumn& path) { return build(*wrapper->field(0), path); });
  }

  NestedNode entries_of(const GroupNode& entry, const ParquetColumn& above) {
    NestedNode map = enter(entry, above, [&](const ParquetColumn& path) {
      return entry.field_count() == 1 ? build(*entry.field(0), path) : fields_of(entry, path);
    });
    map.shape = NodeShape::kMap;
    return map;
  }

  NestedNode leaf_of(const PrimitiveNode& node, ParquetColumn column) {
    const parquet::LogicalType& logical = *node.logical_type();
    column.leaf = static_cast<int>(tree_.leaves.size());
    column.physical = static_cast<Physical>(node.physical_type());
    column.type_length = node.type_length();
    column.typeless = logical.is_null();
    if (logical.is_decimal()) {
      const auto& decimal = dynamic_cast<const parquet::DecimalLogicalType&>(logical);
      column.decimal_scale = decimal.scale();
      column.annotation.decimal_precision = decimal.precision();
    }
    column.annotation.time_of_day = logical.is_time();
    if (logical.is_timestamp() &&
        dynamic_cast<const parquet::TimestampLogicalType&>(logical).is_adjusted_to_utc())
      column.annotation.zone = "UTC";
    Field values = value_field(logical, column);
    // Spark keeps microseconds, and has dates that nanoseconds cannot reach.
    if (by_spark_ && column.physical == Physical::kInt96) values.time_type = "datetime64[us]";
    if (const auto found = tree_.arrow_fields.find(column.field.name);
        found != tree_.arrow_fields.end()) {
      const ArrowFieldInfo& info = found->second;
      if (values == Field{.dtype = DType::kInt64}) values.time_type = info.time_type;
      if (!info.zone.empty()) column.annotation.zone = info.zone;
      column.annotation.ordered = info.ordered;
      if (!info.unsupported.empty()) values = unsupported_field(info.unsupported);
    }
    values.name = column.field.name;
    column.field = std::move(values);
    tree_.leaves.push_back(column);
    return {.level = column.value_level, .leaves = {column.leaf, column.leaf + 1}};
  }

  SchemaTree& tree_;
  bool by_spark_;
};

}  // namespace

SchemaTree schema_tree(const parquet::SchemaDescriptor& schema,
                       const arrow::KeyValueMetadata* metadata) {
  SchemaTree tree;
  bool by_spark = false;
  if (metadata != nullptr) {
    if (const auto stored = metadata->Get(kArrowSchemaKey); stored.ok())
      tree.arrow_fields = arrow_field_infos(*stored);
    by_spark = std::ranges::any_of(metadata->keys(), [](const std::string& key) {
      return key.starts_with("org.apache.spark");
    });
  }
  tree.root = TreeBuilder(tree, by_spark).fields_of(*schema.group_node(), {}, /*root=*/true);
  return tree;
}

}  // namespace headrace::formats
