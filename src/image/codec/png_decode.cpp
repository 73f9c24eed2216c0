#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <new>
#include <string_view>

#include "core/fail.h"
#include "image/codec/codecs.h"
#include "image/codec/png_inflate.h"

namespace headrace::image {
namespace {

class PngReader {
 public:
  explicit PngReader(std::span<const uint8_t> file)
      : rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Size read_header() {
    guarded([&] {
      // Skips text and colour profiles without inflating them.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    return {static_cast<int>(png_get_image_height(png_, info_)),
            static_cast<int>(png_get_image_width(png_, info_))};
  }

  [[nodiscard]] std::optional<Palette> palette() const {
    if (png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE) {
      return bits() < 8 ? std::optional(Palette::grays(bits())) : std::nullopt;
    }
    png_colorp colors = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &colors, &count);
    Palette palette{.bits = bits()};
    for (int i = 0; i < count; ++i) {
      palette.colors[i] = {colors[i].red, colors[i].green, colors[i].blue};
    }
    return palette;
  }

  /// Samples of under 8 bits stay packed.
  View read(Size size, Rect region, Scratch& scratch) {
    if (png_get_channels(png_, info_) == 1 && bits() <= 8 &&
        png_get_interlace_type(png_, info_) == PNG_INTERLACE_NONE) {
      // libpng has read as far as the length and type of the first IDAT chunk.
      const std::span chunks(rest_.data() - 8, rest_.size() + 8);
      if (const auto view = inflate_png(chunks, size, bits(), region, scratch)) return *view;
    }

    int passes = 0;
    guarded([&] {
      png_set_strip_alpha(png_);
      png_set_swap(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const auto stride = static_cast<ptrdiff_t>(png_get_rowbytes(png_, info_));
    uint8_t* pixels = scratch.take(stride * size.height);
    guarded([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < size.height; ++y) png_read_row(png_, pixels + (y * stride), nullptr);
      }
    });
    const int channels = png_get_channels(png_, info_);
    const int bytes = bits() == 16 ? 2 : 1;
    return {pixels, size, channels, stride, channels * bits() / 8, bytes, bytes};
  }

 private:
  [[nodiscard]] int bits() const { return png_get_bit_depth(png_, info_); }

  /// libpng fails by jumping out of `calls`, so nothing in there may need a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      if (message_[0] == 0) fail<DataError>("the PNG image is truncated");
      fail<DataError>("the PNG image is damaged: {}", message_.data());
    }
    calls();
  }

  static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::string_view(message).copy(kept.data(), kept.size() - 1);
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep out, size_t bytes) {
    auto& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (bytes > rest.size()) png_longjmp(png, 1);
    std::copy_n(rest.data(), bytes, out);
    rest = rest.subspan(bytes);
  }

  std::span<const uint8_t> rest_;
  std::array<char, 200> message_{};  ///< Empty when the data ran out.
  png_structp png_;
  png_infop info_;
};

}  // namespace

NativePixels decode_png(std::span<const uint8_t> file, const DecodeRequest& request,
                        Scratch& scratch) {
  PngReader reader(file);
  const Size size = reader.read_header();
  const Rect region = request.choose(size.height, size.width).rect;
  return {reader.read(size, region, scratch), region, reader.palette()};
}

}  // namespace headrace::image
