#include "dataset/images/box_labels.h"

#include <algorithm>

#include "core/column/nested_writer.h"
#include "core/column/ragged_array.h"
#include "core/fail.h"

namespace headrace::dataset {
namespace {

/// Cuts the contents of a nested list into its items. `reader` stands at the first of them.
void split_nested(NestedReader& reader, std::vector<Cell>& items) {
  using enum NestedToken::Type;
  Cell from = reader.rest();
  for (int depth = 0; !reader.at_end();) {
    const NestedToken::Type type = reader.next().type;
    if (type == kList || type == kMap) ++depth;
    if (type == kEnd && --depth < 0) return;
    if (depth > 0) continue;
    items.push_back(from.first(from.size() - reader.rest().size()));
    from = reader.rest();
  }
}

void split_evenly(Cell bytes, int64_t count, std::vector<Cell>& items) {
  const int64_t width = std::ssize(bytes) / std::max<int64_t>(count, 1);
  for (int64_t i = 0; i < count; ++i) items.push_back(bytes.subspan(i * width, width));
}

class KeptLabels : public ColumnTransform {
 public:
  KeptLabels(Field labels, std::string boxes)
      : labels_(std::move(labels)), boxes_(std::move(boxes)) {}

  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    CellWriter cells(rows.pool);
    std::vector<Cell> items;
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (!rows.bad.has(row)) {
        const Cell kept = inputs[1]->cells[row];
        items.clear();
        const NestedToken whole = split(*inputs[0], row, items);
        if (items.size() == kept.size()) {
          write(whole, items, kept, cells);
        } else {
          rows.bad.add(
              row, fmt::format("column '{}' of {} has {} items for the {} boxes in column '{}'",
                               labels_.name, rows.locate(row), items.size(), kept.size(), boxes_));
        }
      }
      cells.close_cell();
    }
    cells.finish(out);
  }

 private:
  /// Finds the bytes of each item. For a nested row, it returns the token that holds them.
  NestedToken split(const Column& column, int64_t row, std::vector<Cell>& items) const {
    const int64_t width = labels_.row_bytes();
    if (labels_.kind == Kind::kArray) {
      split_evenly({column.values.data() + (row * width), static_cast<size_t>(width)},
                   labels_.shape[0], items);
      return {};
    }
    const Cell cell = column.cells[row];
    if (labels_.kind == Kind::kList)
      split_evenly(cell, std::ssize(cell) / std::max<int64_t>(width, 1), items);
    if (lists_cells(labels_.kind)) for_each_item(cell, [&](Cell item) { items.push_back(item); });
    if (labels_.kind != Kind::kNested) return {};
    NestedReader reader(cell);
    NestedToken whole = reader.next();
    if (whole.type == NestedToken::Type::kList) {
      split_nested(reader, items);
    } else if (!whole.array.shape.empty()) {
      split_evenly(whole.bytes, whole.array.shape[0], items);
    } else {
      whole.type = NestedToken::Type::kList;  // Anything else counts as a list without items.
    }
    return whole;
  }

  void write(NestedToken whole, std::span<const Cell> items, Cell kept, CellWriter& cells) const {
    NestedWriter nested(cells);
    std::byte* numbers = nullptr;
    if (whole.type == NestedToken::Type::kList) nested.begin_list();
    if (whole.type == NestedToken::Type::kArray) {
      whole.array.shape[0] = std::ranges::count(kept, std::byte{1});
      numbers = nested.array(whole.array);
    }
    for (size_t i = 0; i < items.size(); ++i) {
      if (kept[i] == std::byte{0}) continue;
      if (numbers != nullptr) {
        numbers = std::ranges::copy(items[i], numbers).out;
      } else if (lists_cells(labels_.kind)) {
        cells.append_item(items[i]);
      } else {
        cells.append(items[i]);
      }
    }
    if (whole.type == NestedToken::Type::kList) nested.end();
  }

  Field labels_;
  std::string boxes_;
};

}  // namespace

NodePtr kept_labels_node(const NodePtr& labels, const NodePtr& kept) {
  Field field = labels->field;
  std::optional<Field> layout = numbers_layout(field);
  if (layout ? layout->shape.empty() : !lists_cells(field.kind) && field.kind != Kind::kNested) {
    fail<ArgumentError>(
        "a column in box_labels needs a list with an item for each box, but '{}' is {}; a label of "
        "the whole image needs no naming",
        field.name, field.type_name());
  }
  if (layout && layout->shape[0] != kAnyExtent) {
    layout->shape[0] = kAnyExtent;
    field = array_type(*layout, layout->shape);
  }
  return derive({.field = field,
                 .cell_bytes = labels->cell_bytes,
                 .vocabulary = labels->vocabulary,
                 .lineage = Lineage{.classes = labels->lineage.classes},
                 .transform = std::make_shared<KeptLabels>(labels->field, kept->field.name),
                 .inputs = {labels, kept}},
                "kept labels");
}

}  // namespace headrace::dataset
