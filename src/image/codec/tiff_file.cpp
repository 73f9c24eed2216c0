#include "image/codec/tiff_file.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <new>
#include <string_view>

#include "core/fail.h"

namespace headrace::image {
namespace {

/// The most that libtiff may allocate at once, beyond the size of the file. The memory for pixels
/// is ours and does not count.
constexpr tmsize_t kMaxTiffAllocationBytes = tmsize_t{256} << 20;

}  // namespace

TiffFile::TiffFile(std::span<const uint8_t> file) : file_(file) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxTiffAllocationBytes + std::ssize(file));
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);

  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t self) -> toff_t {
    return static_cast<TiffFile*>(self)->file_.size();
  };
  // libtiff reads a mapped file's strips in place, and never writes to them.
  const auto map = [](thandle_t self, void** data, toff_t* bytes) {
    *data = const_cast<uint8_t*>(static_cast<TiffFile*>(self)->file_.data());
    *bytes = static_cast<TiffFile*>(self)->file_.size();
    return 1;
  };
  const auto unmap = [](thandle_t, void*, toff_t) {};
  tiff_ = TIFFClientOpenExt("image", "r", this, on_read, write, on_seek, close, size, map, unmap,
                            options.get());
  if (tiff_ != nullptr && !lost_tag_) return;
  if (tiff_ != nullptr) TIFFClose(tiff_);
  refuse();
}

TiffFile::~TiffFile() {
  TIFFClose(tiff_);
}

void TiffFile::refuse() const {
  fail<DataError>("the TIFF image is truncated, damaged or of an unsupported kind{}{}",
                  message_[0] == 0 ? "" : ": ", message_.data());
}

tmsize_t TiffFile::on_read(thandle_t handle, void* out, tmsize_t bytes) {
  auto& self = *static_cast<TiffFile*>(handle);
  const auto rest = self.file_.subspan(std::min<uint64_t>(self.position_, self.file_.size()));
  const tmsize_t count = std::clamp<tmsize_t>(bytes, 0, std::ssize(rest));
  std::copy_n(rest.data(), count, static_cast<uint8_t*>(out));
  self.position_ += count;
  return count;
}

toff_t TiffFile::on_seek(thandle_t handle, toff_t offset, int origin) {
  auto& self = *static_cast<TiffFile*>(handle);
  if (origin == SEEK_CUR) offset += self.position_;
  if (origin == SEEK_END) offset += self.file_.size();
  return self.position_ = offset;
}

int TiffFile::on_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                       va_list arguments) {
  auto& message = static_cast<TiffFile*>(handle)->message_;
  std::vsnprintf(message.data(), message.size(), format, arguments);
  return 1;
}

int TiffFile::on_warning(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                         va_list arguments) {
  // If the palette lies past the end of the file, libtiff only warns, and calls the image grey.
  decltype(message_) text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (std::string_view(text.data()).starts_with("IO error during reading of \"ColorMap\"")) {
    auto& self = *static_cast<TiffFile*>(handle);
    self.lost_tag_ = true;
    self.message_ = text;
  }
  return 1;
}

}  // namespace headrace::image
