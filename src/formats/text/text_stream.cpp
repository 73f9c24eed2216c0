#include "formats/text/text_stream.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/fail.h"
#include "core/lower_case.h"

namespace headrace::formats {

bool is_utf8_encoding(const std::optional<std::string>& encoding) {
  const std::string name = lower_case(encoding.value_or("utf-8"));
  return name == "utf-8" || name == "utf8";
}

TextStream::TextStream(const storage::FileSet& files, size_t index, Compression compression,
                       const std::optional<std::string>& encoding, Range wanted,
                       const BufferPool& pool)
    : converter_(nullptr, iconv_close),
      encoding_(encoding.value_or("utf-8")),
      bytes_(ByteStream::through(
          files, index, compression,
          is_utf8_encoding(encoding) ? wanted : Range{0, files.files[index].size}, pool)),
      wanted_end_(wanted.end) {
  if (is_utf8_encoding(encoding)) return;
  iconv_t converter = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    fail<ArgumentError>("unknown encoding '{}'; `iconv -l` lists the names", encoding_);
  converter_.reset(converter);
  std::array<char, 16 * kKiB> skipped{};
  for (int64_t left = wanted.begin, got = 1; left > 0 && got > 0; left -= got)
    got = convert(std::span(skipped).first(std::min(left, std::ssize(skipped))));
}

int64_t TextStream::read(std::span<char> out) {
  if (converter_) return convert(out);
  // Reading past what is wanted would cost a remote file one more request.
  const int64_t wanted = wanted_end_ - bytes_.position();
  if (wanted > 0) out = out.first(std::min(std::ssize(out), wanted));
  return bytes_.read_at_most(std::as_writable_bytes(out));
}

int64_t TextStream::convert(std::span<char> out) {
  char* to = out.data();
  size_t room = out.size();
  while (to == out.data()) {
    const auto part = bytes_.view_at_most(32 * kKiB);
    if (part.empty()) {
      // Some encodings hold a letter back, in case an accent follows it.
      iconv(converter_.get(), nullptr, nullptr, &to, &room);
      break;
    }
    char* from = const_cast<char*>(reinterpret_cast<const char*>(part.data()));
    size_t left = part.size();
    const bool stopped = iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX;
    bytes_.seek(bytes_.position() - static_cast<int64_t>(left));
    if (stopped && errno == E2BIG) break;
    if (stopped && left == part.size()) {
      fail<DataError>("byte {} of '{}' is not {} text; give another encoding=", bytes_.position(),
                      path(), encoding_);
    }
  }
  return to - out.data();
}

}  // namespace headrace::formats
