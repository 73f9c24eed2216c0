#include "headrace/nested.h"

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/limits.h"

namespace headrace {

std::span<const std::byte> NestedReader::take(uint64_t bytes) {
  if (bytes > rest_.size()) fail<DataError>("a nested value is cut short");
  const Cell taken = rest_.first(bytes);
  rest_ = rest_.subspan(bytes);
  return taken;
}

template <typename T>
T NestedReader::take() {
  return load_unaligned<T>(take(sizeof(T)).data());
}

Field NestedReader::take_array_field() {
  Field field{.dtype = take<DType>()};
  if (field.dtype > DType::kBFloat16) fail<DataError>("a nested array has an unknown dtype");
  field.shape.resize(take<uint8_t>());
  const auto time_letters = take<uint8_t>();
  int64_t most = kMaxRowBytes;
  for (int64_t& extent : field.shape) {
    extent = take<int64_t>();
    if (extent < 0 || extent > most) fail<DataError>("a nested array is over 2 GiB");
    if (extent > 0) most /= extent;
  }
  field.time_type = text_of(take(time_letters));
  return field;
}

NestedToken NestedReader::next() {
  using enum NestedToken::Type;
  NestedToken token;
  if (rest_.empty()) return token;
  token.type = take<NestedToken::Type>();
  switch (token.type) {
    case kBool:
      token.integer = take<uint8_t>();
      return token;
    case kInt:
    case kUInt:
      token.integer = take<int64_t>();
      return token;
    case kFloat:
      token.number = take<double>();
      return token;
    case kString:
    case kBytes:
      token.bytes = take(take<uint32_t>());
      return token;
    case kArray:
      token.array = take_array_field();
      token.bytes = take(token.array.row_bytes());
      return token;
    case kNull:
    case kList:
    case kMap:
    case kEnd:
      return token;
  }
  fail<DataError>("a nested value has a part of an unknown type");
}

}  // namespace headrace
