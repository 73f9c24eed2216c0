#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <new>
#include <string_view>

#include "core/fail.h"
#include "image/codec/codecs.h"

namespace headrace::image {
namespace {

/// Converts big-endian 16-bit grey to RGB, in place. Pillow clips this one kind of PNG instead of
/// scaling it.
void clip_wide_grey(uint8_t* row, ptrdiff_t width) {
  for (ptrdiff_t x = width - 1; x >= 0; --x) {
    const uint8_t grey = row[2 * x] != 0 ? 255 : row[(2 * x) + 1];
    std::fill_n(row + (3 * x), 3, grey);
  }
}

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

  View read(Size size, Scratch& scratch) {
    const ptrdiff_t stride = ptrdiff_t{size.width} * 3;
    uint8_t* pixels = scratch.take(stride * size.height);
    const bool wide_grey = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY &&
                           png_get_bit_depth(png_, info_) == 16;
    guarded([&] {
      if (!wide_grey) {
        png_set_expand(png_);
        png_set_strip_16(png_);
        png_set_strip_alpha(png_);
        png_set_gray_to_rgb(png_);
      }
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < size.height; ++y) png_read_row(png_, pixels + (y * stride), nullptr);
      }
    });
    if (wide_grey) {
      for (int y = 0; y < size.height; ++y) clip_wide_grey(pixels + (y * stride), size.width);
    }
    return View::interleaved(pixels, size, stride);
  }

 private:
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

View decode_png(std::span<const uint8_t> file, const ChooseRegion& choose, Scratch& scratch) {
  PngReader reader(file);
  const Size size = reader.read_header();
  const Rect region = choose(size);
  return reader.read(size, scratch).crop(region);
}

}  // namespace headrace::image
