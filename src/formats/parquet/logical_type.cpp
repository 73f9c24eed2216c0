#include "formats/logical_type.h"

#include <nlohmann/json.hpp>

#include "formats/parquet/schema.h"

namespace headrace::formats {
namespace {

nlohmann::json describe_leaf(const ParquetColumn& leaf) {
  const LeafAnnotation& annotation = leaf.annotation;
  auto type = nlohmann::json::object();
  if (!annotation.zone.empty()) type["zone"] = annotation.zone;
  if (annotation.time_of_day) type["time_of_day"] = true;
  if (annotation.ordered) type["ordered"] = true;
  if (annotation.period) type["period"] = true;
  if (leaf.decimal_scale >= 0) {
    type["precision"] = annotation.decimal_precision;
    type["scale"] = leaf.decimal_scale;
  }
  return type;
}

nlohmann::json describe_tree(const NestedNode& node, const ParquetColumn& column) {
  using enum NestedNode::Shape;
  if (node.shape == kValue) {
    const ParquetColumn& leaf = column.leaves.at(node.leaves.begin - column.leaf);
    nlohmann::json type = describe_leaf(leaf);
    type["dtype"] = leaf.typeless ? "null" : leaf.field.type_name();
    return type;
  }
  if (node.shape != kStruct)
    return {{node.shape == kMap ? "map" : "list", describe_tree(node.children.front(), column)}};
  auto fields = nlohmann::json::array();
  for (const NestedNode& child : node.children)
    fields.push_back(nlohmann::json::array({child.name, describe_tree(child, column)}));
  return {{"fields", std::move(fields)}};
}

}  // namespace

std::string logical_type_of(const ParquetColumn& column) {
  const bool plain_values = column.field.kind == Kind::kNested && column.field.stored_type.empty();
  nlohmann::json type = plain_values && !column.leaves.empty() ? describe_tree(column.tree, column)
                                                               : describe_leaf(column);
  if (!column.annotation.range_index.empty()) type["range_index"] = column.annotation.range_index;
  if (column.struct_columns > 0) {
    type["struct"] = column.field.name.substr(0, column.struct_name_bytes);
    type["siblings"] = column.struct_columns;
  }
  return type.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace headrace::formats
