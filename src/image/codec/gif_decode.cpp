#include <gif_lib.h>

#include <algorithm>

#include "core/fail.h"
#include "image/codec/codecs.h"

namespace headrace::image {
namespace {

/// Reads a file's first frame. giflib's DGifSlurp would decode every frame, and allocate memory for
/// each before its size can be checked.
class GifReader {
 public:
  explicit GifReader(std::span<const uint8_t> file) : rest_(file) {
    int error = 0;
    gif_ = DGifOpen(this, on_read, &error);
    if (gif_ == nullptr) refuse(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  /// Returns the size of the canvas, which grows to hold the frame as it does in Pillow.
  Size read_header() {
    for (GifRecordType type = UNDEFINED_RECORD_TYPE; type != IMAGE_DESC_RECORD_TYPE;) {
      // A stray byte between two records is skipped.
      if (DGifGetRecordType(gif_, &type) == GIF_ERROR && gif_->Error != D_GIF_ERR_WRONG_RECORD) {
        refuse(gif_->Error);
      }
      if (type == TERMINATE_RECORD_TYPE) refuse(D_GIF_ERR_NO_IMAG_DSCR);
      if (type == EXTENSION_RECORD_TYPE) read_extension();
    }
    check(DGifGetImageDesc(gif_));
    const GifImageDesc& frame = gif_->Image;
    if (frame.Height < 1 || frame.Width < 1) refuse(D_GIF_ERR_IMAGE_DEFECT);
    return {std::max(gif_->SHeight, frame.Top + frame.Height),
            std::max(gif_->SWidth, frame.Left + frame.Width)};
  }

  View read(Size size, Scratch& scratch) {
    uint8_t* const canvas = scratch.take(area(size));
    std::fill_n(canvas, area(size), backdrop_);
    const GifImageDesc& frame = gif_->Image;
    const auto read_rows = [&](ptrdiff_t first, ptrdiff_t step) {
      for (ptrdiff_t y = first; y < frame.Height; y += step) {
        check(DGifGetLine(gif_, canvas + ((frame.Top + y) * size.width) + frame.Left, frame.Width));
      }
    };
    if (frame.Interlace) {
      read_rows(0, 8);
      for (const ptrdiff_t first : {4, 2, 1}) read_rows(first, 2 * first);
    } else {
      read_rows(0, 1);
    }
    return View::planar(canvas, size, 1);
  }

  /// Without a palette the indices are grey levels.
  [[nodiscard]] std::optional<Palette> palette() const {
    const ColorMapObject* map = gif_->Image.ColorMap ? gif_->Image.ColorMap : gif_->SColorMap;
    if (map == nullptr) return std::nullopt;
    Palette palette;
    for (int i = 0; i < std::min<int>(map->ColorCount, palette.colors.size()); ++i) {
      palette.colors[i] = {map->Colors[i].Red, map->Colors[i].Green, map->Colors[i].Blue};
    }
    return palette;
  }

 private:
  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // Its first byte is its length.
    check(DGifGetExtension(gif_, &code, &block));
    GraphicsControlBlock control{};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK &&
        control.TransparentColor != NO_TRANSPARENT_COLOR) {
      backdrop_ = static_cast<uint8_t>(control.TransparentColor);
    }
    while (block != nullptr) check(DGifGetExtensionNext(gif_, &block));
  }

  void check(int status) const {
    if (status == GIF_ERROR) refuse(gif_->Error);
  }

  [[noreturn]] void refuse(int error) const {
    if (ran_out_) fail<DataError>("the GIF image is truncated");
    const char* const reason = GifErrorString(error);
    fail<DataError>("the GIF image is damaged: {}", reason != nullptr ? reason : "bad data");
  }

  static int on_read(GifFileType* gif, GifByteType* out, int bytes) {
    auto& self = *static_cast<GifReader*>(gif->UserData);
    if (bytes > std::ssize(self.rest_)) {
      self.ran_out_ = true;
      return 0;
    }
    std::copy_n(self.rest_.data(), bytes, out);
    self.rest_ = self.rest_.subspan(bytes);
    return bytes;
  }

  std::span<const uint8_t> rest_;
  bool ran_out_ = false;
  uint8_t backdrop_ = 0;  ///< The index around the frame: the transparent one, as in Pillow.
  GifFileType* gif_ = nullptr;
};

}  // namespace

NativePixels decode_gif(std::span<const uint8_t> file, const DecodeRequest& request,
                        Scratch& scratch) {
  GifReader reader(file);
  const Size size = reader.read_header();
  const Rect region = request.choose(size.height, size.width).rect;
  return {reader.read(size, scratch), region, reader.palette()};
}

}  // namespace headrace::image
