#include "image/codec/decode.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "core/fail.h"
#include "image/codec/codecs.h"

namespace headrace::image {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view name;
};

constexpr auto kUnsupported = std::to_array<Signature>({
    {0, "GIF8", "a GIF image"},
    {0, "BM", "a BMP image"},
    {0, "II*\0"sv, "a TIFF image"},
    {0, "MM\0*"sv, "a TIFF image"},
    {4, "ftypavi", "an AVIF image"},
    {4, "ftyphei", "a HEIF image"},
    {4, "ftypmif1", "a HEIF image"},
    {4, "ftyp", "a video"},
    {4, "jP  ", "a JPEG 2000 image"},
    {4, "JXL ", "a JPEG XL image"},
    {0, "\xFF\x0A", "a JPEG XL image"},
    {0, "%PDF", "a PDF document"},
    {0, "PK\x03\x04", "a ZIP archive"},
    {0, "\x1F\x8B", "gzip data"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x00\x05\x16\x07"sv, "macOS metadata (AppleDouble)"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
    {0, "<", "HTML or XML text"},
});

bool has(std::string_view content, size_t offset, std::string_view bytes) {
  return content.size() >= offset && content.substr(offset).starts_with(bytes);
}

std::string describe(std::string_view content) {
  for (const Signature& signature : kUnsupported) {
    if (has(content, signature.offset, signature.bytes)) return std::string(signature.name);
  }
  const auto is_text = [](char c) { return (c >= ' ' && c <= '~') || (c >= '\t' && c <= '\r'); };
  if (std::ranges::all_of(content.substr(0, 64), is_text)) return "text";
  std::string description = "unknown data that starts with";
  for (const char c : content.substr(0, 8)) {
    description += fmt::format(" {:02x}", static_cast<uint8_t>(c));
  }
  return description;
}

}  // namespace

View decode(std::span<const std::byte> encoded, const ChooseRegion& choose, Scratch& scratch) {
  const std::span file(reinterpret_cast<const uint8_t*>(encoded.data()), encoded.size());
  const std::string_view content(reinterpret_cast<const char*>(encoded.data()), encoded.size());
  const ChooseRegion choose_if_sane = [&choose](Size size) {
    if (area(size) > kMaxPixels) {
      fail<DataError>("the image is {} wide and {} high, over the limit of {} pixels; shrink it",
                      size.width, size.height, kMaxPixels);
    }
    return choose(size);
  };

  if (has(content, 0, "\xFF\xD8")) return decode_jpeg(file, choose_if_sane, scratch);
  if (has(content, 0, "\x89PNG")) return decode_png(file, choose_if_sane, scratch);
  if (has(content, 0, "RIFF") && has(content, 8, "WEBP")) {
    return decode_webp(file, choose_if_sane, scratch);
  }
  if (content.empty()) fail<DataError>("the image is empty (0 bytes)");
  fail<DataError>(
      "expected a JPEG, PNG or WebP image, but this seems to be {}; convert or remove it",
      describe(content));
}

}  // namespace headrace::image
