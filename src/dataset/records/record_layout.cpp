#include "dataset/records/record_layout.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/fail.h"
#include "core/memory/fixed_copy.h"
#include "dataset/records/prefetch_record.h"
#include "dataset/transforms/interleave.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kLengthBytes = sizeof(uint32_t);

int64_t length_at(const std::byte* place) {
  uint32_t length = 0;
  std::memcpy(&length, place, sizeof length);
  return length;
}

}  // namespace

RecordLayout::RecordLayout(const Schema& schema) : places_(schema.size()), codecs_(schema.size()) {
  for (size_t i = 0; i < schema.size(); ++i) {
    (schema[i].ragged() ? ragged_columns_ : array_columns_).push_back(i);
  }
  for (const size_t i : array_columns_) {
    places_[i] = {fixed_bytes_, schema[i].row_bytes()};
    array_widths_.push_back(places_[i].width);
    fixed_bytes_ += places_[i].width;
  }
  lengths_offset_ = fixed_bytes_;
  for (const size_t i : ragged_columns_) {
    places_[i] = {fixed_bytes_, -1};
    fixed_bytes_ += kLengthBytes;
  }
}

int64_t RecordLayout::record_bytes(const std::byte* record) const {
  int64_t bytes = fixed_bytes_;
  for (int64_t at = lengths_offset_; at < fixed_bytes_; at += kLengthBytes) {
    bytes += length_at(record + at);
  }
  return bytes;
}

std::span<const std::byte> RecordLayout::cell(const std::byte* record, const Place& place) const {
  const std::byte* start = record + fixed_bytes_;
  for (int64_t at = lengths_offset_; at < place.offset; at += kLengthBytes) {
    start += length_at(record + at);
  }
  return {start, static_cast<size_t>(length_at(record + place.offset))};
}

int64_t RecordLayout::packed_bytes(std::span<const Column> columns, int64_t rows) const {
  int64_t bytes = rows * fixed_bytes_;
  for (const size_t i : ragged_columns_) {
    for (const auto value : columns[i].cells) {
      if (value.size() > std::numeric_limits<uint32_t>::max()) {
        fail<DataError>("a value of {} bytes is over the limit of 4GiB", value.size());
      }
      bytes += std::ssize(value);
    }
  }
  return bytes;
}

void RecordLayout::pack(std::span<const Column> columns, int64_t rows, std::byte* out) const {
  std::vector<const std::byte*> arrays;
  arrays.reserve(array_columns_.size());
  for (const size_t i : array_columns_) arrays.push_back(columns[i].values.data());
  if (!ragged()) {
    // The pass that first touches the records waits for memory. The widest column goes first, as
    // its copying overlaps that wait.
    const auto pack_columns = [&](size_t first, size_t end) {
      if (first == end) return;
      interleave(std::span(arrays).subspan(first, end - first),
                 std::span(array_widths_).subspan(first, end - first), rows,
                 out + places_[first].offset, fixed_bytes_);
    };
    const auto widest = std::ranges::max_element(array_widths_);
    const size_t first =
        widest != array_widths_.end() && *widest > 8 ? widest - array_widths_.begin() : 0;
    pack_columns(first, arrays.size());
    pack_columns(0, first);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      out = std::copy_n(arrays[i] + (row * array_widths_[i]), array_widths_[i], out);
    }
    for (const size_t i : ragged_columns_) {
      const auto length = static_cast<uint32_t>(columns[i].cells[row].size());
      std::memcpy(out, &length, sizeof length);
      out += sizeof length;
    }
    for (const size_t i : ragged_columns_) out = std::ranges::copy(columns[i].cells[row], out).out;
  }
}

void RecordLayout::unpack_column(std::span<const std::byte* const> records, Range rows, int column,
                                 int64_t ahead, Column& out) const {
  const Place place = places_[column];
  const int64_t prefetch_bytes = fixed_bytes_;
  if (const std::optional<NarrowCodec>& codec = codecs_[column]) {
    const auto later = records.subspan(std::min(rows.begin + ahead, std::ssize(records)));
    codec->widen({records.subspan(rows.begin, rows.size()), place.offset, later, prefetch_bytes},
                 out.values.as<float>().data() + (rows.begin * codec->row_values()));
    return;
  }
  const std::byte* const* const from = records.data();
  const int64_t prefetch_end = std::ssize(records) - ahead;
  const auto each_row = [=](const auto& move) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (row < prefetch_end) prefetch_record(from[row + ahead], prefetch_bytes);
      move(row);
    }
  };
  if (place.width < 0) {
    each_row([&](int64_t row) { out.cells[row] = cell(from[row], place); });
    return;
  }
  with_fixed_copy(place.width, [=, to = out.values.data()](const auto& copy) {
    each_row([=](int64_t row) {
      std::byte* const target = to + (row * place.width);
      __builtin_prefetch(target + 1024, 1);
      __builtin_prefetch(target + 1088, 1);
      copy(target, from[row] + place.offset);
    });
  });
}

void RecordLayout::unpack(std::span<const std::byte* const> records, std::span<const int> columns,
                          std::span<Column> out) const {
  // Records are far apart, so this loop is limited by memory latency. The pass for the widest
  // column goes first, and prefetches records well ahead of those that it copies. The other columns
  // find that group of records still in the CPU's cache.
  const int64_t ahead = std::clamp<int64_t>(4096 / (fixed_bytes_ + 1), 4, 32);
  constexpr int64_t kGroup = 128;
  const int64_t rows = std::ssize(records);
  for (int64_t row = 0; row < std::min(ahead, rows); ++row)
    prefetch_record(records[row], fixed_bytes_);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (places_[columns[i]].width < 0) out[i].cells.resize(rows);
  }
  const size_t widest =
      std::ranges::max_element(columns, {}, [&](int column) { return places_[column].width; }) -
      columns.begin();
  for (int64_t first = 0; first < rows && !columns.empty(); first += kGroup) {
    const Range group{first, std::min(rows, first + kGroup)};
    unpack_column(records, group, columns[widest], ahead, out[widest]);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i != widest) unpack_column(records, group, columns[i], rows, out[i]);
    }
  }
}

}  // namespace headrace::dataset
