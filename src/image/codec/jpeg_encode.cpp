#include "image/codec/jpeg_encode.h"

#include <array>
#include <csetjmp>
#include <cstdio>

// This must come after <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "core/fail.h"

namespace headrace::image {
namespace {

class JpegWriter {
 public:
  JpegWriter() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr info) { std::longjmp(owner(info).failure_, 1); };
    errors_.emit_message = [](j_common_ptr, int) {};
    sink_.init_destination = [](j_compress_ptr info) { owner(info).keep(0); };
    sink_.empty_output_buffer = [](j_compress_ptr info) -> boolean {
      owner(info).keep(kChunkBytes);
      return TRUE;
    };
    sink_.term_destination = [](j_compress_ptr info) {
      owner(info).keep(kChunkBytes - info->dest->free_in_buffer);
    };
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() { jpeg_destroy_compress(&info_); }

  std::vector<std::byte> write(const uint8_t* rgb, Size size, int quality, bool subsample) {
    if (setjmp(failure_) != 0) {
      std::array<char, JMSG_LENGTH_MAX> message{};
      errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
      fail<Error>("cannot encode a JPEG image: {}", message.data());
    }
    jpeg_create_compress(&info_);
    info_.dest = &sink_;
    info_.image_height = size.height;
    info_.image_width = size.width;
    info_.input_components = 3;
    info_.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info_);
    jpeg_set_quality(&info_, quality, TRUE);
    info_.comp_info[0].h_samp_factor = info_.comp_info[0].v_samp_factor = subsample ? 2 : 1;
    jpeg_start_compress(&info_, TRUE);
    while (info_.next_scanline < info_.image_height) {
      auto* row = const_cast<uint8_t*>(rgb) + (size_t{info_.next_scanline} * size.width * 3);
      jpeg_write_scanlines(&info_, &row, 1);
    }
    jpeg_finish_compress(&info_);
    return std::move(file_);
  }

 private:
  static constexpr size_t kChunkBytes = 16384;

  template <typename Info>
  static JpegWriter& owner(Info* info) {
    return *static_cast<JpegWriter*>(info->client_data);
  }

  /// Moves the chunk's first bytes to the file, and offers the chunk again.
  void keep(size_t bytes) {
    file_.insert(file_.end(), chunk_.data(), chunk_.data() + bytes);
    sink_.next_output_byte = reinterpret_cast<JOCTET*>(chunk_.data());
    sink_.free_in_buffer = kChunkBytes;
  }

  jpeg_compress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr sink_{};
  std::jmp_buf failure_{};
  std::array<std::byte, kChunkBytes> chunk_{};
  std::vector<std::byte> file_;
};

}  // namespace

std::vector<std::byte> encode_jpeg(const uint8_t* rgb, Size size, int quality, bool subsample) {
  return JpegWriter().write(rgb, size, quality, subsample);
}

}  // namespace headrace::image
