#pragma once

#include <tiffio.h>

#include <array>
#include <cstdint>
#include <span>

namespace headrace::image {

/// A TIFF file in memory, opened with libtiff at its first page. libtiff's messages are kept from
/// its handlers for the whole process, which print them.
class TiffFile {
 public:
  explicit TiffFile(std::span<const uint8_t> file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  [[nodiscard]] TIFF* handle() const { return tiff_; }

  /// `T` must be the type that libtiff has for the tag. A tag that is absent, and has no default
  /// in the standard, gives 0.
  template <typename T>
  [[nodiscard]] T tag(uint32_t number) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_, number, &value);
    return value;
  }

  /// Throws a DataError with libtiff's reason.
  [[noreturn]] void refuse() const;

 private:
  static tmsize_t on_read(thandle_t handle, void* out, tmsize_t bytes);
  static toff_t on_seek(thandle_t handle, toff_t offset, int origin);
  static int on_error(TIFF* tiff, void* handle, const char* module, const char* format,
                      va_list arguments);
  static int on_warning(TIFF* tiff, void* handle, const char* module, const char* format,
                        va_list arguments);

  std::span<const uint8_t> file_;
  uint64_t position_ = 0;
  std::array<char, 200> message_{};
  bool lost_tag_ = false;  ///< Set if libtiff went on without a tag that the pixels depend on.
  TIFF* tiff_ = nullptr;
};

}  // namespace headrace::image
