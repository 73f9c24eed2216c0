#include "image/codec/exif.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace::image {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

// Every read goes through `slice`, which clips a range to the bytes that exist.
std::string_view slice(std::string_view bytes, size_t start, size_t count = SIZE_MAX) {
  return bytes.substr(std::min(start, bytes.size()), count);
}

size_t number_at(std::string_view bytes, size_t start, size_t width, bool big_endian) {
  const std::string_view digits = slice(bytes, start, width);
  size_t number = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    number |= size_t{static_cast<uint8_t>(digits[i])} << (8 * (big_endian ? width - 1 - i : i));
  }
  return number;
}

struct Metadata {
  std::string_view exif;
  std::string_view xmp;
};

Metadata jpeg_metadata(std::string_view file) {
  constexpr std::string_view kXmpPrefix = "http://ns.adobe.com/xap/1.0/\0"sv;
  constexpr size_t kStartOfScan = 0xDA;
  constexpr size_t kApp1 = 0xE1;
  Metadata found;
  // Decoders skip stray bytes between segments, so this does too.
  for (size_t at = file.find('\xFF', 2); at < file.size(); at = file.find('\xFF', at + 1)) {
    const size_t marker = number_at(file, at + 1, 1, true);
    if (marker == kStartOfScan) break;
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD9);
    if (!has_length) continue;
    const size_t length = std::max<size_t>(number_at(file, at + 2, 2, true), 2);
    const std::string_view content = slice(file, at + 4, length - 2);
    if (marker == kApp1) {
      if (found.exif.empty() && content.starts_with(kExifPrefix)) found.exif = content;
      if (content.starts_with(kXmpPrefix)) found.xmp = content;
    }
    at += 1 + length;
  }
  return found;
}

Metadata png_metadata(std::string_view file) {
  Metadata found;
  for (size_t at = 8; at < file.size();) {
    const size_t length = number_at(file, at, 4, true);
    const std::string_view type = slice(file, at + 4, 4);
    const std::string_view content = slice(file, at + 8, length);
    if (type == "IEND") break;
    if (type == "eXIf") found.exif = content;
    if (type == "iTXt" && content.starts_with("XML:com.adobe.xmp\0"sv)) found.xmp = content;
    at += 12 + length;
  }
  return found;
}

Metadata webp_metadata(std::string_view file) {
  constexpr size_t kHasXmp = 4;
  constexpr size_t kHasExif = 8;
  file = slice(file, 0, 8 + number_at(file, 4, 4, false));
  const size_t flags = slice(file, 12, 4) == "VP8X" ? number_at(file, 20, 1, false) : 0;
  Metadata found;
  for (size_t at = 12; at < file.size();) {
    const std::string_view type = slice(file, at, 4);
    const size_t length = number_at(file, at + 4, 4, false);
    const std::string_view content = slice(file, at + 8, length);
    if (type == "EXIF" && (flags & kHasExif) != 0 && found.exif.empty()) found.exif = content;
    if (type == "XMP " && (flags & kHasXmp) != 0 && found.xmp.empty()) found.xmp = content;
    at += 8 + length + (length % 2);
  }
  return found;
}

Metadata metadata_of(std::string_view file) {
  if (file.starts_with("\xFF\xD8")) return jpeg_metadata(file);
  if (file.starts_with("\x89PNG")) return png_metadata(file);
  if (file.starts_with("RIFF") && slice(file, 8, 4) == "WEBP") return webp_metadata(file);
  return {};
}

/// EXIF data is a TIFF file, and the orientation is in its first directory.
std::optional<size_t> orientation_in_exif(std::string_view tiff) {
  constexpr size_t kEntryBytes = 12;
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kShort = 3;
  constexpr size_t kLong = 4;
  while (tiff.starts_with(kExifPrefix)) tiff.remove_prefix(kExifPrefix.size());
  const bool big_endian = tiff.starts_with("MM\0*"sv);
  if (!big_endian && !tiff.starts_with("II*\0"sv)) return std::nullopt;
  const std::string_view directory = slice(tiff, number_at(tiff, 4, 4, big_endian));
  const size_t entries = number_at(directory, 0, 2, big_endian);
  for (size_t i = 0; i < entries; ++i) {
    const std::string_view entry = slice(directory, 2 + (i * kEntryBytes), kEntryBytes);
    if (entry.size() < kEntryBytes) break;
    if (number_at(entry, 0, 2, big_endian) != kOrientationTag) continue;
    const size_t type = number_at(entry, 2, 2, big_endian);
    if ((type != kShort && type != kLong) || number_at(entry, 4, 4, big_endian) != 1) break;
    return number_at(entry, 8, type == kShort ? 2 : 4, big_endian);
  }
  return std::nullopt;
}

/// In XMP the orientation is either an XML attribute or an element.
std::optional<size_t> orientation_in_xmp(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (size_t at = xmp.find(kName); at < xmp.size(); at = xmp.find(kName, at + 1)) {
    const std::string_view rest = slice(xmp, at + kName.size());
    for (const std::string_view opening : {"=\""sv, ">"sv}) {
      const size_t digit = number_at(rest, opening.size(), 1, true);
      if (rest.starts_with(opening) && digit >= '0' && digit <= '9') return digit - '0';
    }
  }
  return std::nullopt;
}

}  // namespace

int read_orientation(std::span<const std::byte> file) {
  const Metadata metadata = metadata_of({reinterpret_cast<const char*>(file.data()), file.size()});
  std::optional<size_t> stated = orientation_in_exif(metadata.exif);
  if (!stated) stated = orientation_in_xmp(metadata.xmp);
  return stated && *stated >= 1 && *stated <= 8 ? static_cast<int>(*stated) : 1;
}

}  // namespace headrace::image
