#include "image/codec/png_encode.h"

#include <png.h>

#include "core/fail.h"

namespace headrace::image {

std::vector<std::byte> encode_png(const uint8_t* rgb, Size size) {
  png_image picture{.version = PNG_IMAGE_VERSION,
                    .width = static_cast<png_uint_32>(size.width),
                    .height = static_cast<png_uint_32>(size.height),
                    .format = PNG_FORMAT_RGB};
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(picture);
  std::vector<std::byte> file(bytes);
  if (png_image_write_to_memory(&picture, file.data(), &bytes, 0, rgb, 0, nullptr) == 0) {
    fail<Error>("cannot encode a PNG image: {}", static_cast<const char*>(picture.message));
  }
  file.resize(bytes);
  return file;
}

}  // namespace headrace::image
