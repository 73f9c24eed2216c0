#include "formats/arrow/column_bridge.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/limits.h"

namespace headrace::formats {
namespace {

/// Values are copied in runs, so that a window of a buffer stays small.
constexpr int64_t kBridgeRun = 4096;

bool has_struct_outside_maps(const NestedNode& node) {
  return node.shape == NestedNode::Shape::kList ? has_struct_outside_maps(node.children.front())
                                                : node.shape == NestedNode::Shape::kStruct;
}

/// Reads a little-endian two's complement number of any length.
Exact arrow_decimal(const std::byte* bytes, int64_t width) {
  Exact number = static_cast<int8_t>(bytes[width - 1]);
  for (int64_t i = width - 2; i >= 0; --i) number = (number * 256) + static_cast<int>(bytes[i]);
  return number;
}

/// Parquet has no seconds, and keeps every date in days.
void rescale_times(std::span<int64_t> times, int64_t from, int64_t to,
                   const ValueConverter& converter) {
  if (from == to) return;
  for (int64_t& time : times) {
    const int64_t given = time;
    if (from < to) {
      time /= to / from;
    } else if (__builtin_mul_overflow(given, from / to, &time)) {
      converter.fail_misfit(std::to_string(given) + " seconds");
    }
  }
}

}  // namespace

ColumnBridge::ColumnBridge(const IpcSchema& schema, const ParquetColumn& column, ValueSink& sink,
                           const std::string& path, const BufferPool& pool)
    : column_(column),
      sink_(sink),
      array_(schema.field_of(column), {column.leaf, column.leaf + std::ssize(column.parts())}),
      keeps_structs_(has_struct_outside_maps(column.tree)) {
  for (const ParquetColumn& part : column.parts())
    converters_.emplace_back(part, sink.value_type(part.field), path, pool);
}

void ColumnBridge::read(Range rows) {
  if (column_.list_depth == 0 && !keeps_structs_) {
    budget_ = std::numeric_limits<int64_t>::max();
    walk(array_, rows, {});
    return;
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    budget_ = kMaxRowBytes;
    walk(array_, {row, row + 1}, {.keeps_structs = keeps_structs_});
    sink_.end_row();
  }
}

std::optional<StoredList> ColumnBridge::find_list(int64_t row) {
  if (array_.layout().form != ArrayLayout::Form::kList) return std::nullopt;
  IpcArray& numbers = array_.children.front();
  const ArrayLayout& layout = numbers.layout();
  const ParquetColumn& part = column_.parts().front();
  if (row >= array_.length()) throw IpcDamage("an array is too short");
  if (layout.form != ArrayLayout::Form::kFixed || layout.width != size_of(part.field.dtype) ||
      part.decimal_scale >= 0 || layout.nanoseconds != 0 || numbers.has_nulls() ||
      array_.is_null(row))
    return std::nullopt;
  const Range items = array_.items(row);
  if (items.end > numbers.length()) throw IpcDamage("an array is too short");
  if (items.size() > kMaxRowBytes / layout.width) return std::nullopt;
  return StoredList{items.size(), numbers.fixed(items), part.field.dtype};
}

void ColumnBridge::spend(int64_t bytes) {
  budget_ -= bytes;
  if (budget_ < 0) throw IpcDamage("a row is over the limit of 2 GiB, or of 2 million nulls");
}

void ColumnBridge::walk(IpcArray& array, Range indices, Place place) {
  if (indices.end > array.length()) throw IpcDamage("an array is too short");
  if (!array.has_nulls()) {
    walk_present(array, indices, place);
    return;
  }
  for (int64_t index = indices.begin; index < indices.end; ++index) {
    const int64_t first = index;
    while (index < indices.end && !array.is_null(index)) ++index;
    if (index > first) walk_present(array, {first, index}, place);
    if (index == indices.end) break;
    spend(kKiB);
    sink_.null(null_place(place.depth, column_.list_depth));
  }
}

void ColumnBridge::walk_present(IpcArray& array, Range indices, Place place) {
  using enum ArrayLayout::Form;
  const ArrayLayout::Form form = array.layout().form;
  if (form == kStruct && !place.keeps_structs) {
    walk(array.children.front(), indices, place);
    return;
  }
  if (form < kDictionary) {
    add_values(array, indices);
    return;
  }
  for (int64_t index = indices.begin; index < indices.end; ++index) {
    if (form == kDictionary) {
      const auto [values, at] = array.look_up(index);
      walk(*values, {at, at + 1}, place);
    } else {
      spend(64);
      form == kStruct ? add_struct(array, index, place) : add_list(array, index, place);
    }
  }
}

void ColumnBridge::add_struct(IpcArray& array, int64_t index, Place place) {
  sink_.begin_map();
  for (IpcArray& field : array.children) {
    sink_.key(field.layout().name);
    walk(field, {index, index + 1}, {place.depth + 1, true});
  }
  sink_.end();
}

void ColumnBridge::add_list(IpcArray& array, int64_t index, Place place) {
  const Range items = array.items(index);
  IpcArray& child = array.children.front();
  const bool map = array.layout().form == ArrayLayout::Form::kMap;
  const Place within{place.depth + 1, place.keeps_structs || map};
  // Only a single value can be a key. Other maps are lists of their entries.
  if (map && child.children.front().layout().is_leaf()) {
    sink_.begin_map();
    for (int64_t entry = items.begin; entry < items.end; ++entry) {
      for (IpcArray& part : child.children) walk(part, {entry, entry + 1}, within);
    }
  } else {
    sink_.begin_list();
    if (items.size() > 0) walk(child, items, within);
  }
  sink_.end();
}

void ColumnBridge::add_values(IpcArray& array, Range indices) {
  const auto leaf = static_cast<size_t>(array.layout().leaves.begin - column_.leaf);
  const Field& stored = column_.parts()[leaf].field;
  const Field& type = sink_.value_type(stored);
  if (stored.kind != Kind::kArray && stored.kind != Kind::kList) {
    for (int64_t index = indices.begin; index < indices.end; ++index) {
      const Cell cell = array.bytes(index);
      spend(std::ssize(cell) + 4);
      sink_.values(type, reinterpret_cast<const std::byte*>(&cell), 1);
    }
    return;
  }
  const ValueConverter& converter = converters_[leaf];
  for (int64_t first = indices.begin; first < indices.end; first += kBridgeRun) {
    const int64_t count = std::min(kBridgeRun, indices.end - first);
    spend(count * std::max<int64_t>(array.layout().width, 1));
    const std::byte* numbers = decode(array, {first, first + count}, leaf);
    if (converter.widens()) {
      decoded_.resize(std::max<size_t>(decoded_.size(), count));
      widened_.resize(decoded_.size());
      std::memmove(decoded_.data(), numbers, count * size_of(stored.dtype));
      converter.widen(reinterpret_cast<const std::byte*>(decoded_.data()), count,
                      reinterpret_cast<std::byte*>(widened_.data()));
      numbers = reinterpret_cast<const std::byte*>(widened_.data());
    }
    sink_.values(type, numbers, count);
  }
}

const std::byte* ColumnBridge::decode(IpcArray& array, Range indices, size_t leaf) {
  const ArrayLayout& layout = array.layout();
  const ParquetColumn& part = column_.parts()[leaf];
  const bool bits = layout.form == ArrayLayout::Form::kBits;
  const std::byte* const values = bits ? nullptr : array.fixed(indices);
  if (!bits && part.decimal_scale < 0 && layout.nanoseconds == 0) return values;
  const int64_t count = indices.size();
  decoded_.resize(std::max<size_t>(decoded_.size(), count));
  auto* const out = reinterpret_cast<std::byte*>(decoded_.data());
  for (int64_t i = 0; i < count; ++i) {
    if (bits) {
      out[i] = static_cast<std::byte>(array.bit(indices.begin + i));
    } else if (part.decimal_scale >= 0) {
      converters_[leaf].store_decimal(arrow_decimal(values + (i * layout.width), layout.width),
                                      out + (8 * i));
    } else {
      decoded_[i] = layout.width == 4 ? load_unaligned<int32_t>(values + (4 * i))
                                      : load_unaligned<int64_t>(values + (8 * i));
    }
  }
  if (layout.nanoseconds > 0 && !part.field.time_type.empty()) {
    rescale_times(std::span(decoded_).first(count), layout.nanoseconds,
                  nanoseconds_in(part.field.time_type), converters_[leaf]);
  }
  return out;
}

}  // namespace headrace::formats
