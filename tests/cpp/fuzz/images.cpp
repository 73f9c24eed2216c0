#include "fuzz/images.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "fuzz/decoders.h"
#include "headrace/error.h"
#include "image/codec/decode.h"

namespace headrace::fuzz {
namespace {

using image::Rect;
using image::Samples;
using image::Size;

/// A larger image would only slow the fuzzer down.
constexpr int64_t kMaxFuzzedPixels = 1 << 18;

Rect middle_of(Size size) {
  return {size.height / 3, size.width / 3, {(size.height + 1) / 2, (size.width + 1) / 2}};
}

/// Returns the bytes of the image's middle, or nothing if the file is refused.
std::optional<std::vector<uint8_t>> decode_middle(std::span<const std::byte> file, Samples samples,
                                                  int shrink, bool decode_all) {
  const auto choose = [&](Size size, int max_shrink) {
    if (image::area(size) > kMaxFuzzedPixels) throw DataError("the image is too large to fuzz");
    const int by = std::min(shrink, max_shrink);
    const Size reduced{(size.height + by - 1) / by, (size.width + by - 1) / by};
    return image::Region{decode_all ? Rect{0, 0, reduced} : middle_of(reduced), by};
  };
  image::Scratch scratch;
  image::View view;
  try {
    view = image::decode(file, samples, choose, scratch).view;
  } catch (const DataError&) {
    return std::nullopt;
  }
  require(view.channels == (samples == Samples::kRgb ? 3 : 1), "only RGB has three channels");
  require(view.pixel_stride == view.channels * view.sample_bytes, "a row has no gaps");
  if (decode_all) view = view.crop(middle_of(view.size));
  std::vector<uint8_t> bytes;
  for (int y = 0; y < view.size.height; ++y) {
    bytes.insert(bytes.end(), view.row(0, y),
                 view.row(0, y) + (view.size.width * view.pixel_stride));
  }
  return bytes;
}

}  // namespace

void image_file(std::string_view input) {
  // A copy of the exact size lets a sanitizer see the file's end.
  const auto bytes = std::as_bytes(std::span(input));
  const std::vector file(bytes.begin(), bytes.end());
  const int shrink = 1 << (input.size() % 4);
  bool taken = false;
  for (const Samples samples :
       {Samples::kRgb, Samples::kGray, Samples::kGray16, Samples::kClasses}) {
    const auto part = decode_middle(file, samples, shrink, false);
    const auto whole = decode_middle(file, samples, shrink, true);
    require(part.has_value() == whole.has_value(), "an error does not depend on the region");
    // libjpeg's pixels for damaged data depend on which blocks it skips.
    require(part == whole || input.starts_with("\xFF\xD8"), "a region is part of the whole");
    taken = taken || part.has_value();
  }
  if (!taken) throw DataError("the image is refused");
}

}  // namespace headrace::fuzz
