#include "formats/text/record_reader.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "headrace/byte_size.h"

namespace headrace::formats {
namespace {

constexpr int64_t kChunkPaddingBytes = 64;
constexpr int64_t kCharacterBytes = 8;

}  // namespace

RecordReader::RecordReader(TextStream stream, const Framing& framing, TextPlace start,
                           BufferPool pool)
    : stream_(std::move(stream)),
      framing_(framing),
      pool_(std::move(pool)),
      splitter_(framing, {}, /*last=*/false, start) {}

/// Earlier chunks may still be in use, so the unfinished record moves to a new buffer.
void RecordReader::refill() {
  check_cancelled();
  const std::string_view rest = splitter_.rest();
  const int64_t wanted = std::clamp(2 * std::ssize(rest), kChunkBytes - kKiB, kMaxRecordBytes);
  Buffer next = pool_.allocate(wanted + kCharacterBytes + kChunkPaddingBytes);
  const std::span<char> space = next.as<char>();
  int64_t size = std::ranges::copy(rest, space.begin()).out - space.begin();
  while (size < wanted && !ended_) {
    const int64_t got = stream_.read(space.subspan(size, wanted + kCharacterBytes - size));
    ended_ = got == 0;
    size += got;
    if (stream_.at_wanted_end() && size > std::ssize(rest)) break;
  }
  std::ranges::fill(space.subspan(size, kChunkPaddingBytes), ' ');
  peak_bytes_ = std::max(peak_bytes_, size);
  wasted_bytes_ += splitter_.wasted_bytes();
  splitter_ = RecordSplitter(framing_, {space.data(), static_cast<size_t>(size)}, ended_, place());
  text_ = std::move(next);
}

void RecordReader::set_framing(const Framing& framing) {
  framing_ = framing;
  splitter_ = RecordSplitter(framing, splitter_.rest(), ended_, place());
}

std::string_view RecordReader::peek(int64_t lines) {
  const auto enough = [&](std::string_view text) {
    const auto ends = std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
    return std::ssize(text) >= (ends >= lines ? kChunkBytes / 2 : 4 * kMiB);
  };
  while (!ended_ && !enough(splitter_.rest())) refill();
  return splitter_.rest();
}

/// Only white space and the bracket of an array may follow the last record.
void RecordReader::check_end() {
  const bool array = framing_.style == Framing::Style::kJsonArray;
  if (array && !closed_ && splitter_.rest().starts_with(']')) {
    closed_ = true;
    splitter_.skip(1);
    set_framing({Framing::Style::kFilledLines});
  } else if (ended_ && (array || !splitter_.rest().empty())) {
    fail<DataError>("'{}' is truncated or damaged: the JSON {} line {} never ends", path(),
                    splitter_.rest().empty() ? "array that reaches" : "value that starts on",
                    place().line);
  }
}

void RecordReader::read(int64_t most, TextChunk& chunk) {
  chunk.records.clear();
  chunk.text = {};
  while (true) {
    const int64_t chunk_end = place().offset + kChunkBytes;
    while (std::ssize(chunk.records) < most && place().offset < chunk_end) {
      const bool full = std::ssize(splitter_.rest()) >= kMaxRecordBytes;
      const std::optional<TextRecord> record = splitter_.next(/*impatient=*/full);
      if (!record) break;
      chunk.records.push_back(*record);
      longest_bytes_ = std::max(longest_bytes_, std::ssize(record->text));
      // Looking far ahead for each of many lines would take quadratic time.
      if (wasted_bytes_ + splitter_.wasted_bytes() > (8 * place().offset) + (4 * kMaxRecordBytes)) {
        fail<DataError>("line {} of '{}' and many before it leave a quote open; pass quoting=False",
                        record->place.line, path());
      }
    }
    if (!chunk.records.empty()) break;
    const bool was_closed = closed_;
    check_end();
    if (closed_ != was_closed) continue;
    if (ended_) return;
    if (std::ssize(splitter_.rest()) >= kMaxRecordBytes) {
      fail<DataError>("line {} of '{}' starts a row of over {}, which is the limit", place().line,
                      path(), format_bytes(kMaxRecordBytes));
    }
    refill();
  }
  if (closed_) {
    fail<DataError>(
        "line {} of '{}' has more text after the JSON array. A file must hold one array of "
        "objects, or an object on each line",
        chunk.records.front().place.line, path());
  }
  chunk.text = text_;
}

}  // namespace headrace::formats
