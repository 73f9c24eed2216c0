#include "formats/mds/encoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/limits.h"
#include "formats/values/npy.h"
#include "formats/values/pillow_pixels.h"

namespace headrace::formats {
namespace {

constexpr size_t kWordBytes = sizeof(uint32_t);

int64_t word_at(Cell bytes, size_t index) {
  return load_unaligned<uint32_t>(bytes.data() + (index * kWordBytes));
}

std::optional<DType> number_type(std::string_view name) {
  for (auto type = static_cast<int>(DType::kInt8); type <= static_cast<int>(DType::kFloat64);
       ++type) {
    if (name_of(static_cast<DType>(type)) == name) return static_cast<DType>(type);
  }
  return std::nullopt;
}

/// A type's code is its bits, plus 1 if it is signed and 2 if it is a float.
std::optional<DType> coded_type(std::byte code) {
  constexpr std::array kFamilies = {"uint", "int", "float", ""};
  const auto number = static_cast<size_t>(code);
  return number_type(kFamilies[number % 4] + std::to_string(number - (number % 4)));
}

/// An MDS array holds a type code (unless the encoding names the type), a byte with the number and
/// width of the extents, the extents, and then the values.
std::optional<NdArrayView> parse_array(Cell bytes, std::optional<DType> dtype) {
  if (!dtype && !bytes.empty()) {
    dtype = coded_type(bytes.front());
    bytes = bytes.subspan(1);
  }
  if (!dtype || bytes.empty()) return std::nullopt;
  const size_t axes = static_cast<size_t>(bytes.front()) / 4;
  const size_t width = size_t{1} << (static_cast<size_t>(bytes.front()) % 4);
  if (bytes.size() <= axes * width) return std::nullopt;
  NdArrayView array{*dtype, std::vector<int64_t>(axes), bytes.subspan(1 + (axes * width))};
  for (size_t i = 0; i < axes; ++i) std::memcpy(&array.shape[i], &bytes[1 + (i * width)], width);
  return array;
}

/// An MDS image holds its width, its height and the length of its mode, and then the mode and the
/// pixels.
std::optional<PillowPixels> parse_pixels(Cell bytes) {
  if (bytes.size() < 3 * kWordBytes) return std::nullopt;
  const Cell rest = bytes.subspan(3 * kWordBytes);
  const int64_t mode_bytes = word_at(bytes, 2);
  if (mode_bytes > std::ssize(rest)) return std::nullopt;
  const PillowPixels pixels{text_of(rest.first(mode_bytes)), word_at(bytes, 0), word_at(bytes, 1),
                            rest.subspan(mode_bytes)};
  return pixels.readable() ? std::optional(pixels) : std::nullopt;
}

constexpr const char* kNoPixels = "it is no whole image in a mode that can be read";

void append_pixels(Cell bytes, ColumnBuilder& builder) {
  const auto pixels = parse_pixels(bytes);
  if (!pixels) {
    builder.put_gap(kNoPixels);
    return;
  }
  const ImageHeader header{static_cast<int32_t>(pixels->height),
                           static_cast<int32_t>(pixels->width)};
  builder.cells().append(std::as_bytes(std::span(&header, 1)));
  pixels->to_rgb(builder.cells().extend(3 * pixels->height * pixels->width));
  builder.end_row();
}

/// Appends an image as a PPM file, so that every list of images is a list of encoded files.
bool append_ppm_item(Cell bytes, CellWriter& list) {
  const auto pixels = parse_pixels(bytes);
  if (!pixels) return false;
  std::string file = fmt::format("P6 {} {} 255\n", pixels->width, pixels->height);
  const size_t header_bytes = file.size();
  file.resize(header_bytes + (3 * pixels->height * pixels->width));
  pixels->to_rgb(reinterpret_cast<std::byte*>(&file[header_bytes]));
  list.append_item(cell_of(file));
  return true;
}

/// An MDS list holds `unused` words, the item count, each item's length, and then the items.
void append_list(Cell bytes, size_t unused, bool of_pixels, ColumnBuilder& builder) {
  const size_t words = bytes.size() / kWordBytes;
  const size_t count = words > unused ? word_at(bytes, unused) : 0;
  bool whole = words > unused + count;
  Cell items = whole ? bytes.subspan((unused + 1 + count) * kWordBytes) : Cell();
  for (size_t i = 0; whole && i < count; ++i) {
    const int64_t length = word_at(bytes, unused + 1 + i);
    whole = length <= std::ssize(items) &&
            (!of_pixels || append_ppm_item(items.first(length), builder.cells()));
    if (whole && !of_pixels) builder.cells().append_item(items.first(length));
    if (whole) items = items.subspan(length);
  }
  if (whole) {
    builder.end_row();
  } else {
    builder.put_gap("it is no whole list of images");
  }
}

MdsEncoding as_stored(Field field) {
  return {std::move(field), [](Cell bytes, ColumnBuilder& builder) { builder.put(bytes); }};
}

template <typename T>
MdsEncoding parsed_from_text(DType dtype) {
  return {{.dtype = dtype},
          [](Cell bytes, ColumnBuilder& builder) { builder.append_parsed<T>(text_of(bytes)); }};
}

MdsEncoding unknown(const std::string& name) {
  return {{.kind = Kind::kUnsupported, .stored_type = name}};
}

/// `name` is like "ndarray", "ndarray:float32" or "ndarray:float32:2,3".
MdsEncoding array_encoding(const std::string& name, Cell first_value) {
  std::vector<std::string> parts(1);
  for (const char letter : name) {
    if (letter == ':' || letter == ',')
      parts.emplace_back();
    else
      parts.back() += letter;
  }
  const std::optional<DType> dtype = parts.size() > 1 ? number_type(parts[1]) : std::nullopt;
  if (parts.size() > 1 && !dtype) return unknown(name);
  if (parts.size() <= 2) {
    const auto first = parse_array(first_value, dtype);
    if (!first) return unknown(name);
    return {field_for(*first, /*one_size=*/false, first->shape),
            [dtype](Cell bytes, ColumnBuilder& builder) {
              append_array(parse_array(bytes, dtype), builder);
            }};
  }
  Field field{.dtype = dtype.value()};
  for (const std::string& part : std::span(parts).subspan(2)) {
    const int64_t extent = parse_number<int64_t>(part).value_or(0);
    if (extent < 1 || extent > kMaxRowBytes / field.row_bytes()) return unknown(name);
    field.shape.push_back(extent);
  }
  return as_stored(field);
}

}  // namespace

bool may_vary_further(const std::string& name, const Field& field) {
  return name.starts_with("ndarray") && field.kind == Kind::kList && !field.shape.empty();
}

void widen_array_field(const std::string& name, Cell value, Field& field) {
  if (!may_vary_further(name, field)) return;
  const auto array =
      parse_array(value, name == "ndarray" ? std::nullopt : std::optional(field.dtype));
  if (!array || !takes_bytes(*array, std::ssize(array->values)) || array->dtype != field.dtype ||
      array->shape.size() != field.shape.size() + 1 ||
      std::ranges::equal(std::span(array->shape).subspan(1), field.shape)) {
    return;
  }
  // Only some rows are looked at, so no axis is known to be fixed.
  field = array_type({.dtype = field.dtype}, std::vector(array->shape.size(), kAnyExtent));
}

MdsEncoding mds_encoding(const std::string& name, Cell first_value) {
  if (name == "bytes" || name == "jpeg" || name == "png") return as_stored({.kind = Kind::kBytes});
  if (name == "str" || name == "json") return as_stored({.kind = Kind::kString});
  if (const auto dtype = number_type(name == "int" ? "int64" : name))
    return as_stored({.dtype = *dtype});
  if (name == "str_int") return parsed_from_text<int64_t>(DType::kInt64);
  if (name == "str_float" || name == "str_decimal")
    return parsed_from_text<double>(DType::kFloat64);
  if (name == "pil") return {{.kind = Kind::kImage}, append_pixels};
  if (name == "ndarray" || name.starts_with("ndarray:")) return array_encoding(name, first_value);
  const bool list = name == "list[pil]" || name == "list[jpeg]" || name == "list[png]";
  if (list || name == "jpeg_array" || name == "jpegarray") {
    return {{.kind = Kind::kBytesList},
            [list, of_pixels = name == "list[pil]"](Cell bytes, ColumnBuilder& builder) {
              append_list(bytes, list ? 1 : 0, of_pixels, builder);
            }};
  }
  return unknown(name == "pkl" ? "Pickle" : name);
}

}  // namespace headrace::formats
