#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <memory>
#include <string_view>

// This must come after <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "core/fail.h"
#include "image/codec/cmyk.h"
#include "image/codec/codecs.h"
#include "image/codec/jpeg_scan.h"

namespace headrace::image {
namespace {

constexpr int kMaxScans = 500;
constexpr int kMaxJpegShrink = 8;

/// Converts Adobe's inverted CMYK to RGB, in place.
void cmyk_to_rgb(uint8_t* row, ptrdiff_t width) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    const int black = row[(4 * x) + 3];
    for (int c = 0; c < 3; ++c) row[(3 * x) + c] = light_left_by(row[(4 * x) + c], black);
  }
}

/// Decodes one file after another with the same libjpeg object. Making a new one queries the CPU's
/// features, which is slow in a virtual machine.
class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr info) {
      auto* self = static_cast<JpegReader*>(info->client_data);
      info->err->format_message(info, self->message_.data());
      self->escape();
    };
    errors_.emit_message = [](j_common_ptr, int) {};
    // The number of scans is limited, because a scan of a few bytes can cost a pass over the whole
    // image.
    monitor_.progress_monitor = [](j_common_ptr info) {
      auto* self = static_cast<JpegReader*>(info->client_data);
      if (self->info_.input_scan_number <= kMaxScans) return;
      *fmt::format_to(self->message_.data(), "it has over {} scans", kMaxScans) = 0;
      self->escape();
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  Size open(std::span<const uint8_t> file) {
    file_ = file;
    message_[0] = 0;
    guarded([&] { reset(file); });
    // By default libjpeg makes up an end for a short file.
    info_.src->fill_input_buffer = [](j_decompress_ptr info) -> boolean {
      static_cast<JpegReader*>(info->client_data)->escape();
    };
    guarded([&] { jpeg_read_header(&info_, TRUE); });
    return {static_cast<int>(info_.image_height), static_cast<int>(info_.image_width)};
  }

  /// Whether the decoder is sure to find an end marker before the file ends. Call it after `open`.
  [[nodiscard]] bool has_end_marker() const {
    const std::string_view rest(reinterpret_cast<const char*>(info_.src->next_input_byte),
                                info_.src->bytes_in_buffer);
    return rest.rfind("\xFF\xD9") != std::string_view::npos;
  }

  [[nodiscard]] bool is_gray() const { return info_.num_components == 1; }

  /// Gives one channel if `gray` is set, and three if not.
  View read(Rect region, int shrink, bool gray, Scratch& scratch) {
    const View pixels = read_with(&scan_, region, shrink, gray, scratch);
    if (!scan_.gave_up()) return pixels;
    open(file_);
    return read_with(nullptr, region, shrink, gray, scratch);
  }

 private:
  /// Without `scan`, libjpeg reads the coefficients itself.
  View read_with(JpegScan* scan, Rect region, int shrink, bool gray, Scratch& scratch) {
    const bool cmyk = info_.num_components == 4;
    info_.out_color_space = gray ? JCS_GRAYSCALE : JCS_RGB;
    if (cmyk) info_.out_color_space = JCS_CMYK;
    info_.scale_num = 1;
    info_.scale_denom = shrink;
    JDIMENSION left = 0;
    guarded([&] {
      jpeg_start_decompress(&info_);
      left = narrow_to(region);
    });
    if (scan != nullptr) {
      scan->take_over(info_, static_cast<int>(left),
                      [](j_decompress_ptr info, JBLOCKROW* blocks) -> boolean {
                        static_cast<JpegReader*>(info->client_data)->scan_.read(blocks);
                        return TRUE;
                      });
    }

    // libjpeg-turbo writes aligned rows with stores that bypass the cache. We read the rows
    // straight back, so we misalign them.
    constexpr ptrdiff_t kMisalignment = 8;
    const ptrdiff_t width = info_.output_width;
    const ptrdiff_t stride = ((width * info_.output_components) + 31) / 32 * 32;
    uint8_t* pixels = scratch.take((stride * region.size.height) + kMisalignment) + kMisalignment;
    guarded([&] {
      jpeg_skip_scanlines(&info_, region.top);
      read_rows(pixels, stride, region.size.height);
      jpeg_abort_decompress(&info_);
    });
    if (cmyk) {
      for (int y = 0; y < region.size.height; ++y) cmyk_to_rgb(pixels + (y * stride), width);
    }
    const int channels = gray ? 1 : 3;
    const uint8_t* const first = pixels + ((region.left - ptrdiff_t{left}) * channels);
    return {first, region.size, channels, stride, channels, 1};
  }

  /// libjpeg fails by jumping out of `calls`, so nothing in there may need a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(failure_) != 0) {
      stale_ = true;
      if (message_[0] == 0) fail<DataError>("the JPEG image is truncated");
      fail<DataError>("the JPEG image is damaged or of an unsupported kind: {}", message_.data());
    }
    calls();
  }

  [[noreturn]] void escape() { std::longjmp(failure_, 1); }

  void reset(std::span<const uint8_t> file) {
    if (stale_) {
      jpeg_destroy_decompress(&info_);
      jpeg_create_decompress(&info_);
      info_.progress = &monitor_;
      // This allocates the source manager, the last object that has to outlive a file.
      jpeg_mem_src(&info_, file.data(), file.size());
      allocate_ = info_.mem->alloc_small;
      info_.mem->alloc_small = [](j_common_ptr info, int /*pool*/, size_t bytes) {
        return static_cast<JpegReader*>(info->client_data)->allocate_(info, JPOOL_IMAGE, bytes);
      };
      stale_ = false;
    }
    // libjpeg would keep a file's tables, and use them for a later file that lacks its own. With
    // the allocator above they are freed here instead.
    jpeg_abort_decompress(&info_);
    std::ranges::fill(info_.quant_tbl_ptrs, nullptr);
    std::ranges::fill(info_.dc_huff_tbl_ptrs, nullptr);
    std::ranges::fill(info_.ac_huff_tbl_ptrs, nullptr);
    jpeg_mem_src(&info_, file.data(), file.size());
  }

  /// Limits decoding to columns that cover the region, and returns the first of them.
  JDIMENSION narrow_to(Rect region) {
    // The smoothing of a progressive file that omits its last scans reaches across blocks.
    if (info_.progressive_mode != 0) return 0;
    // At a reduced scale, libjpeg-turbo 2 misjudges the cropped width of chroma that is subsampled
    // more than twice.
    if (info_.scale_denom > 1 && std::max(info_.max_h_samp_factor, info_.max_v_samp_factor) > 2) {
      return 0;
    }
    // Upsampling blends neighbouring chroma samples, and changes method in a very narrow strip.
    int margin = 0;
    if (info_.max_h_samp_factor > 1) margin = region.size.width < 8 ? 8 : 1;
    JDIMENSION left = std::max(region.left - margin, 0);
    JDIMENSION width = std::min<JDIMENSION>(region.right() + margin, info_.output_width) - left;
    jpeg_crop_scanline(&info_, &left, &width);
    return left;
  }

  void read_rows(uint8_t* pixels, ptrdiff_t stride, int height) {
    std::array<JSAMPROW, 16> rows{};
    for (int y = 0; y < height;) {
      const int count = std::min<int>(rows.size(), height - y);
      for (int i = 0; i < count; ++i) rows[i] = pixels + ((y + i) * stride);
      y += static_cast<int>(jpeg_read_scanlines(&info_, rows.data(), count));
    }
  }

  std::span<const uint8_t> file_;
  JpegScan scan_;
  bool stale_ = true;  ///< Set if `info_` is not made yet, or was left in the middle of a call.
  decltype(jpeg_memory_mgr::alloc_small) allocate_ = nullptr;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr monitor_{};
  std::jmp_buf failure_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};  ///< Empty when the data ran out.
};

}  // namespace

NativePixels decode_jpeg(std::span<const uint8_t> file, const DecodeRequest& request,
                         Scratch& scratch) {
  // Its tables are too large for the storage that every thread of the process would get.
  thread_local const auto owned = std::make_unique<JpegReader>();
  JpegReader& reader = *owned;
  const Size size = reader.open(file);
  const bool classes = request.samples == Samples::kClasses;
  const auto [region, shrink] =
      request.choose(size.height, size.width, classes ? 1 : kMaxJpegShrink);
  const bool gray = reader.is_gray() && request.samples != Samples::kRgb;
  if (reader.has_end_marker() && (gray || !classes)) {
    return {reader.read(region, shrink, gray, scratch), {0, 0, region.size}};
  }
  // The file is probably truncated, or may be a mask in colour. Decode all of it, so that an error
  // does not depend on the region.
  const Size reduced{(size.height + shrink - 1) / shrink, (size.width + shrink - 1) / shrink};
  return {reader.read({0, 0, reduced}, shrink, gray, scratch), region};
}

}  // namespace headrace::image
