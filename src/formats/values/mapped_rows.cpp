#include "formats/values/mapped_rows.h"

#include <algorithm>
#include <vector>

#include "core/vector_clones.h"

namespace headrace::formats {
namespace {

template <typename Token>
HEADRACE_VECTOR_CLONES void widen_row(const Token* __restrict row, int64_t* __restrict out,
                                      int64_t length, const std::byte* ahead) {
  constexpr int64_t kLineTokens = 64 / sizeof(Token);
  int64_t first = 0;
  for (; first + kLineTokens <= length; first += kLineTokens) {
    __builtin_prefetch(ahead + (first * sizeof(Token)));
    for (int64_t i = 0; i < kLineTokens; ++i) out[first + i] = row[first + i];
  }
  for (; first < length; ++first) out[first] = row[first];
}

}  // namespace

bool take_mapped_rows(const Source& source, std::span<const int64_t> ids,
                      std::span<const int> columns, std::span<Column> out) {
  constexpr size_t kRowsAhead = 2;
  if (columns.size() != 1) return false;
  const Field& field = source.manifest().schema[columns[0]];
  if (field.ragged() || field.dtype != DType::kInt64 || field.shape.size() != 1) return false;
  const int64_t length = field.shape[0];
  const auto suits = [&](const StoredList& list) {
    return list.values != nullptr && list.items == length &&
           (list.dtype == DType::kUInt16 || list.dtype == DType::kUInt32 ||
            list.dtype == DType::kInt32) &&
           reinterpret_cast<uintptr_t>(list.values) % size_of(list.dtype) == 0;
  };
  std::vector<StoredList> rows(ids.size());
  if (!source.find_lists(ids, columns[0], rows) || !std::ranges::all_of(rows, suits)) return false;
  int64_t* to = out[0].values.as<int64_t>().data();
  for (size_t i = 0; i < rows.size(); ++i, to += length) {
    const std::byte* const from = rows[i].values;
    const std::byte* const ahead = rows[std::min(i + kRowsAhead, rows.size() - 1)].values;
    if (rows[i].dtype == DType::kUInt16) {
      widen_row(reinterpret_cast<const uint16_t*>(from), to, length, ahead);
    } else if (rows[i].dtype == DType::kUInt32) {
      widen_row(reinterpret_cast<const uint32_t*>(from), to, length, ahead);
    } else {
      widen_row(reinterpret_cast<const int32_t*>(from), to, length, ahead);
    }
  }
  return true;
}

}  // namespace headrace::formats
