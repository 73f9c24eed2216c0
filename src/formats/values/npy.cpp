#include "formats/values/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/column/nested_writer.h"
#include "core/limits.h"

namespace headrace::formats {
namespace {

constexpr size_t kMaxArrayAxes = 64;  // This is NumPy's limit.

/// Returns the value of `key` in the header's dict: the text between `open` and `close`.
std::optional<std::string_view> header_entry(std::string_view header, std::string_view key,
                                             char open, char close) {
  const size_t at = header.find(key);
  const size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size());
  const size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) return std::nullopt;
  return header.substr(begin + 1, end - begin - 1);
}

/// Returns the bytes that the array's shape needs, or a negative number if no array can have that
/// shape.
int64_t needed_bytes(const NdArrayView& array) {
  int64_t bytes = size_of(array.dtype);
  for (const int64_t extent : array.shape) {
    if (extent < 0 || extent >= kMaxRowBytes) return -1;
    bytes *= std::max<int64_t>(extent, 1);
    if (bytes > kMaxRowBytes) return -1;
  }
  return std::ranges::count(array.shape, 0) > 0 ? 0 : bytes;
}

bool looks_like_pixels(const NdArrayView& array) {
  return array.dtype == DType::kUInt8 && array.shape.size() == 3 && array.shape[2] == 3 &&
         !array.values.empty();
}

/// The axes that the type fixes are known to agree, so only the dtype and the rank are compared.
bool suits_nested_type(const NdArrayView& array, std::string_view type) {
  return type.substr(0, type.find('[')) == name_of(array.dtype) &&
         std::ranges::count(type, ',') + 1 == std::ssize(array.shape);
}

}  // namespace

std::optional<NdArrayView> parse_npy(Cell file) {
  constexpr std::array<std::string_view, 12> kCodes = {"|b1", "|i1", "<i2", "<i4", "<i8", "|u1",
                                                       "<u2", "<u4", "<u8", "<f2", "<f4", "<f8"};
  if (file.size() < 12 || !text_of(file).starts_with("\x93NUMPY")) return std::nullopt;
  const bool first_version = file[6] == std::byte{1};
  const size_t start = first_version ? 10 : 12;
  const size_t length =
      first_version ? load_unaligned<uint16_t>(&file[8]) : load_unaligned<uint32_t>(&file[8]);
  if (length > file.size() - start) return std::nullopt;
  const std::string_view header = text_of(file.subspan(start, length));
  const auto* const code = std::ranges::find(kCodes, header_entry(header, "'descr'", '\'', '\''));
  const auto extents = header_entry(header, "'shape'", '(', ')');
  if (code == kCodes.end() || !extents ||
      header.find("'fortran_order': False") == std::string_view::npos) {
    return std::nullopt;
  }
  NdArrayView array{static_cast<DType>(code - kCodes.begin()), {}, file.subspan(start + length)};
  for (std::string_view rest = *extents; !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    const auto extent = parse_number<int64_t>(rest.substr(0, comma));
    if (!extent || array.shape.size() == kMaxArrayAxes) return std::nullopt;
    array.shape.push_back(*extent);
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return array;
}

bool takes_bytes(const NdArrayView& array, int64_t bytes) {
  return bytes >= 0 && needed_bytes(array) == bytes;
}

Field field_for(const NdArrayView& array, bool one_size, const std::vector<int64_t>& extents) {
  // An array that is slightly truncated is only one bad row. But this shape sets the memory for
  // every row, so a shape far larger than its data is refused.
  if (needed_bytes(array) < 0 || needed_bytes(array) > std::ssize(array.values) + kMiB)
    return {.kind = Kind::kUnsupported, .stored_type = "Damaged array"};
  // Portrait and landscape photos can have the same byte size, so `one_size` does not prove one
  // shape.
  if (looks_like_pixels(array) && array.shape[0] != array.shape[1]) return {.kind = Kind::kImage};
  if (array.shape.empty() || (one_size && extents == array.shape && needed_bytes(array) > 0)) {
    return {.dtype = array.dtype, .shape = array.shape};
  }
  if (looks_like_pixels(array)) return {.kind = Kind::kImage};
  if (std::ranges::count(extents | std::views::drop(1), kAnyExtent) > 0)
    return array_type({.dtype = array.dtype}, extents);
  const Field list{.kind = Kind::kList,
                   .dtype = array.dtype,
                   .shape = {array.shape.begin() + 1, array.shape.end()}};
  return list.row_values() > 0 ? list
                               : Field{.kind = Kind::kUnsupported, .stored_type = "Empty array"};
}

void append_array(const std::optional<NdArrayView>& array, ColumnBuilder& builder) {
  if (!array || !takes_bytes(*array, std::ssize(array->values))) {
    builder.put_gap("it is no whole array of numbers in C order");
    return;
  }
  const Field& field = builder.field();
  const std::span<const int64_t> shape = array->shape;
  const bool listed = field.kind == Kind::kList && !shape.empty();
  if (field.kind == Kind::kImage && looks_like_pixels(*array)) {
    const ImageHeader header{static_cast<int32_t>(shape[0]), static_cast<int32_t>(shape[1])};
    builder.cells().append(std::as_bytes(std::span(&header, 1)));
    builder.put(array->values);
  } else if (field.kind == Kind::kNested && suits_nested_type(*array, field.stored_type)) {
    std::ranges::copy(
        array->values,
        NestedWriter(builder.cells()).array({.dtype = array->dtype, .shape = array->shape}));
    builder.end_row();
  } else if ((listed || !field.ragged()) && array->dtype == field.dtype &&
             std::ranges::equal(shape.subspan(listed ? 1 : 0), field.shape)) {
    builder.put(array->values);
  } else {
    builder.put_gap(fmt::format("it is {}[{}], but the first row makes the column {}",
                                name_of(array->dtype), fmt::join(shape, ", "), field.type_name()));
  }
}

}  // namespace headrace::formats
