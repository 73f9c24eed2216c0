#include "formats/parquet/schema.h"

#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <ranges>

#include "core/column/cells.h"
#include "core/column/ragged_array.h"
#include "core/limits.h"
#include "formats/parquet/class_names.h"
#include "formats/parquet/pandas_metadata.h"
#include "formats/parquet/schema_tree.h"
#include "formats/parquet/tensor_shape.h"

namespace headrace::formats {
namespace {

/// Returns the field whose rows are lists or tensors of `values`, with the extents `axes`. They are
/// stored as lists that nest `depth` levels deep.
Field with_axes(const Field& values, const std::vector<int64_t>& axes, int depth) {
  if (axes.empty() || values.kind == Kind::kUnsupported) return values;
  if (values.ragged()) {
    if (axes.size() > 1) return {.kind = Kind::kNested};
    return {.kind = values.kind == Kind::kString ? Kind::kStringList : Kind::kBytesList};
  }
  const bool nested = std::ranges::count(axes | std::views::drop(1), kAnyLength) > 0;
  int64_t most = kMaxRowBytes / (nested ? 8 : size_of(values.dtype));
  for (const int64_t extent : axes) {
    if (extent == kAnyLength) continue;
    if (extent < 1 || extent > most) return unsupported_field("Empty or huge tensor");
    most /= extent;
  }
  if (nested && std::ssize(axes) != depth) return unsupported_field("List of lists of tensors");
  if (nested && depth > kMaxArrayAxes) return {.kind = Kind::kNested};
  static_assert(kAnyLength == kAnyExtent);
  return array_type(values, axes);
}

/// Whether `node` is the struct of bytes and path in which Hugging Face stores an image or a sound.
bool is_file_struct(const NestedNode& node) {
  return node.shape == NestedNode::Shape::kStruct && node.children.size() == 2 &&
         std::ranges::count(node.children, "bytes", &NestedNode::name) == 1 &&
         std::ranges::count(node.children, "path", &NestedNode::name) == 1;
}

/// Whether `node` is a value, or lists of any depth around one.
bool has_only_lists(const NestedNode& node) {
  return node.shape == NestedNode::Shape::kValue ||
         (node.shape == NestedNode::Shape::kList && has_only_lists(node.children.front()));
}

/// Cuts a schema into columns.
class ColumnCutter {
 public:
  ColumnCutter(SchemaTree tree, bool nested) : tree_(std::move(tree)) {
    for (const NestedNode& field : tree_.root.children) {
      const auto first = std::ssize(columns);
      cut(field, field.name);
      if (nested && !is_file_struct(field)) keep_whole(field, first);
      if (!nested && !is_file_struct(field)) mark_fields(field.name, first);
    }
  }

  std::vector<ParquetColumn> columns;

 private:
  void cut(const NestedNode& node, const std::string& name) {
    using enum NestedNode::Shape;
    if (node.shape == kValue) {
      add_leaf(node, name);
    } else if (node.shape == kMap) {
      columns.push_back(plain_column(node, name));
    } else if (node.shape == kList) {
      lists_.push_back(&node);
      cut(node.children.front(), name);
      lists_.pop_back();
    } else {
      cut_struct(node, name);
    }
  }

  void cut_struct(const NestedNode& node, const std::string& name) {
    const size_t first = columns.size();
    for (const NestedNode& child : node.children) cut(child, name + "." + child.name);
    if (!is_file_struct(node) || columns.size() != first + 2) return;
    ParquetColumn content = columns[first + (node.children.front().name == "bytes" ? 0 : 1)];
    content.field.name = name;
    columns[first].hidden = columns[first + 1].hidden = true;
    columns.push_back(std::move(content));
  }

  void add_leaf(const NestedNode& node, const std::string& name) {
    const ParquetColumn& leaf = tree_.leaves[node.leaves.begin];
    std::vector<int64_t> axes(leaf.list_depth, kAnyLength);
    const auto info = tree_.arrow_fields.find(name);
    if (!axes.empty() && info != tree_.arrow_fields.end() && !info->second.axes.empty())
      axes = info->second.axes;
    const Field field = with_axes(leaf.field, axes, leaf.list_depth);
    // Lists that hold no value may stand for a nested column of other files.
    const bool nested = field.kind == Kind::kNested || (leaf.typeless && !axes.empty());
    ParquetColumn& column = columns.emplace_back(nested ? plain_column(node, name) : leaf);
    column.typeless = leaf.typeless;
    column.field = field;
    column.field.name = name;
  }

  /// Returns the column of `node` within the lists above it, and without the structs above it.
  [[nodiscard]] ParquetColumn plain_column(const NestedNode& node, const std::string& name) const {
    ParquetColumn column = tree_.leaves[node.leaves.begin];
    column.typeless = false;
    column.field = {.kind = Kind::kNested};
    column.leaves.assign(tree_.leaves.begin() + node.leaves.begin,
                         tree_.leaves.begin() + node.leaves.end);
    for (const ParquetColumn& leaf : column.leaves) {
      if (leaf.field.kind == Kind::kUnsupported) column.field = leaf.field;
    }
    column.field.name = name;
    column.tree = node;
    for (const NestedNode* list : lists_ | std::views::reverse) {
      column.tree = {list->shape, {}, list->level, list->repetition, node.leaves, {column.tree}};
    }
    return column;
  }

  /// Notes the struct that the columns from `first` on were cut from, if any.
  void mark_fields(const std::string& name, int64_t first) {
    const std::span own = std::span(columns).subspan(first);
    const auto counts = [](const ParquetColumn& column) {
      return !column.hidden && !column.typeless;
    };
    const auto shown = static_cast<int>(std::ranges::count_if(own, counts));
    for (ParquetColumn& column : own) {
      if (column.hidden || column.field.name == name) continue;
      column.struct_columns = shown;
      column.struct_name_bytes = static_cast<int>(name.size());
    }
  }

  /// Makes one column of a top-level field, in place of those from `first` on.
  void keep_whole(const NestedNode& field, int64_t first) {
    Field& only = columns[first].field;
    if (has_only_lists(field) && only.kind != Kind::kNested) {
      only.verbatim = only.kind == Kind::kList || lists_cells(only.kind);
      // Only a flat list can be verbatim, and one of times would become one of integers.
      if (!only.verbatim || (only.shape.empty() && only.time_type.empty())) return;
    }
    const auto in_lists =
        std::ranges::remove_if(columns | std::views::drop(first),
                               [](const ParquetColumn& part) { return part.list_depth > 0; });
    columns.erase(in_lists.begin(), in_lists.end());
    for (ParquetColumn& part : columns | std::views::drop(first)) part.hidden = true;
    columns.push_back(plain_column(field, field.name));
  }

  SchemaTree tree_;
  std::vector<const NestedNode*> lists_;  ///< Those above the node that is being cut.
};

}  // namespace

std::vector<ParquetColumn> parquet_columns(const parquet::SchemaDescriptor& schema,
                                           const arrow::KeyValueMetadata* metadata, bool nested) {
  std::vector<ParquetColumn> columns = ColumnCutter(schema_tree(schema, metadata), nested).columns;
  if (metadata == nullptr) return columns;
  annotate_from_pandas(metadata->Get("pandas").ValueOr(""), columns);
  const ClassNames classes = class_names_in(metadata->Get("huggingface").ValueOr(""));
  for (ParquetColumn& column : columns) {
    const auto names = classes.find(column.field.name);
    if (names != classes.end()) column.classes = names->second;
  }
  return columns;
}

int64_t ragged_bytes(const Field& field, const ParquetColumn& part, LeafSize size) {
  if (field.kind == Kind::kList) return size.values * size_of(field.dtype);
  if (lists_cells(field.kind)) return size.bytes + (size.values * int64_t{sizeof(uint32_t)});
  if (field.kind != Kind::kNested) return size.bytes;
  if (const auto layout = numbers_layout(field))
    return (size.values * size_of(layout->dtype)) + (size.rows * 8 * (1 + part.list_depth));
  // A plain value has a tag and a length, and in a struct a key.
  const auto key_bytes = static_cast<int64_t>(part.field.name.size() - part.field.name.rfind('.'));
  const bool keyed = part.field.name.find('.') != std::string::npos;
  return size.bytes + (size.values * (keyed ? 10 + key_bytes : 6));
}

}  // namespace headrace::formats
