#include "loader/picked/picked_order.h"

#include <algorithm>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/column_scan.h"
#include "dataset/mix/mixture.h"
#include "order/length_order.h"

namespace headrace::loader {

void check_length_column(const Plan& plan, const std::string& column) {
  if (plan.mixture) {
    fail<ArgumentError>(
        "group_by_length would take from each step its share of a mix's sources or classes. Leave "
        "it out, pack() the sources, or join repeat()s of them with concat()");
  }
  const Field field = plan.column(column)->field;
  const bool number = !field.ragged() && field.shape.empty();
  if (number || field.kind == Kind::kList || field.kind == Kind::kString ||
      field.kind == Kind::kBytes) {
    return;
  }
  fail<ArgumentError>(
      "group_by_length needs lists of numbers, texts or lengths, but column '{}' is {}{}", column,
      field.type_name(), field.ragged() ? "" : "; pad it to 'longest', and not to a fixed length");
}

RowLengths row_lengths(const Plan& plan, const std::string& column) {
  const dataset::NodePtr node = plan.column(column);
  const Field& field = node->field;
  const int64_t width = std::max<int64_t>(field.row_bytes(), 1);
  const Buffer lengths = dataset::index_of_rows(
      plan, node, "the lengths", "lengths 1", sizeof(float),
      [&](const dataset::Tile& tile, const dataset::ReasonOf& reason_of, const Buffer& bytes) {
        const Column& values = tile.columns[0];
        for (int64_t row = 0; row < tile.ids.size(); ++row) {
          const Exact length = field.ragged()
                                   ? static_cast<Exact>(std::ssize(values.cells[row])) / width
                                   : load_exact(values.values.data() + (row * width), field.dtype);
          bytes.as<float>()[row] =
              reason_of(row).empty() && length > 0 ? static_cast<float>(length) : 0;
        }
      });
  return {lengths, fmt::format("{:016x}", hash_bytes(lengths.as<const std::byte>()))};
}

PickedOrder picked_order(const Plan& plan, const Cursor& cursor, const RowLengths& lengths) {
  if (plan.mixture) {
    const auto mix = std::make_shared<const order::MixOrder>(cursor, plan.mixture->rows);
    return {mix, mix.get()};
  }
  if (cursor.length_groups.column.empty()) return {};
  return {std::make_shared<const order::LengthOrder>(
      cursor.order, plan.source->manifest().block_starts, lengths.lengths.as<const float>(),
      cursor.length_groups.steps)};
}

}  // namespace headrace::loader
