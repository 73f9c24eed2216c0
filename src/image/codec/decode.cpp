#include "image/codec/decode.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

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

Codec* codec_for(std::string_view content) {
  if (has(content, 0, "\xFF\xD8")) return decode_jpeg;
  if (has(content, 0, "\x89PNG")) return decode_png;
  if (has(content, 0, "RIFF") && has(content, 8, "WEBP")) return decode_webp;
  if (has(content, 0, "GIF87a") || has(content, 0, "GIF89a")) return decode_gif;
  // Text may start with the two letters of a BMP file, but has no zeros in the header's length.
  if (has(content, 0, "BM") && (content.size() < 18 || has(content, 16, "\0\0"sv))) {
    return decode_bmp;
  }
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (has(content, 0, start)) return decode_tiff;
  }
  if (content.size() > 2 && content[0] == 'P' && content[1] >= '1' && content[1] <= '6' &&
      content.find_first_of(" \t\n\v\f\r#") == 2) {
    return decode_pnm;
  }
  if (content.empty()) fail<DataError>("the image is empty (0 bytes)");
  fail<DataError>(
      "expected a JPEG, PNG, WebP, BMP, TIFF, GIF or PNM image, but this seems to be {}; convert "
      "or remove it",
      describe(content));
}

}  // namespace

Region DecodeRequest::choose(int64_t height, int64_t width, int max_shrink) const {
  if (std::min(height, width) < 1) {
    fail<DataError>("the image is {} wide and {} high, so it has no pixels", width, height);
  }
  if (std::max(height, width) > kMaxPixels || height * width > kMaxPixels) {
    fail<DataError>("the image is {} wide and {} high, over the limit of {} pixels; shrink it",
                    width, height, kMaxPixels);
  }
  return chooser({static_cast<int>(height), static_cast<int>(width)}, max_shrink);
}

Decoded decode(std::span<const std::byte> encoded, Samples samples, const ChooseRegion& choose,
               Scratch& scratch) {
  const std::span file(reinterpret_cast<const uint8_t*>(encoded.data()), encoded.size());
  const std::string_view content(reinterpret_cast<const char*>(encoded.data()), encoded.size());
  const auto [view, region, palette] = codec_for(content)(file, {samples, choose}, scratch);

  thread_local Scratch converted;
  const Decoded result =
      palette ? Decoded{look_up_samples(view, *palette, region, samples, converted),
                        {.indices = samples != Samples::kClasses && palette->levels_per_class == 0}}
              : convert_samples(view, region, samples, converted);
  // Converted pixels must outlive this thread's next call, so the caller gets their memory.
  if (result.view.data != view.crop(region).data) std::swap(scratch, converted);
  return result;
}

}  // namespace headrace::image
