#include "formats/text/text_index.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "core/host.h"
#include "core/ipc/wire.h"
#include "core/progress.h"
#include "core/thread/parallel_for.h"
#include "formats/io/index_name.h"
#include "formats/text/survey_total.h"

namespace headrace::formats {
namespace {

constexpr int64_t kSurveyedRecords = 8192;

/// Cuts one file into chunks and pieces. One thread at a time does that, since only the text before
/// a line end tells whether a record ends there. Any number of threads then parse the chunks.
class FileCutter {
 public:
  FileCutter(const TextInput& input, size_t file, TextFileIndex& index, const BufferPool& pool)
      : file_(file), index_(index), reader_(open(input, file, index, pool)) {
    const std::string_view start = reader_.peek();
    if (start.starts_with(kByteOrderMark)) reader_.skip_bytes(kByteOrderMark.size());
    if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") ||
        start.substr(0, std::min<size_t>(start.find('\n'), 256)).find('\0') != std::string::npos) {
      fail<DataError>(
          "'{}' is not UTF-8 text. If it is UTF-16, pass encoding='utf-16'. If it is compressed, "
          "it must be with gzip, zstd or bzip2. For other formats, `headrace inspect` tells the "
          "reader",
          reader_.path());
    }
    layout_ = input.format->begin(reader_);
    reader_.set_framing(layout_.framing);
  }

  [[nodiscard]] size_t file() const { return file_; }
  [[nodiscard]] const TextLayout& layout() const { return layout_; }

  /// Returns false at the end of the file.
  bool next(TextChunk& chunk) {
    const std::scoped_lock lock(mutex_);
    chunk.records.clear();
    if (ended_) return false;
    ended_ = true;  // It stays so if reading throws.
    reader_.read(kSurveyedRecords, chunk);
    for (const TextRecord& record : chunk.records) add(record);
    index_.reader_bytes = reader_.memory_bytes();
    ended_ = chunk.records.empty();
    return !ended_;
  }

 private:
  static RecordReader open(const TextInput& input, size_t file, TextFileIndex& index,
                           const BufferPool& pool) {
    const storage::FileInfo& info = input.files.files[file];
    if (info.size > 0) index.compression = compression_of(*input.files.open(file), info);
    const Range all{0, std::numeric_limits<int64_t>::max()};
    return {
        TextStream(input.files, file, index.compression, input.encoding, all, pool), {}, {}, pool};
  }

  void add(const TextRecord& record) {
    if (record.place.offset >= next_piece_) {
      index_.pieces.push_back({record.place});
      next_piece_ = round_up(record.place.offset + 1, kTextPieceBytes);
      stepped_rows_ = 0;
    } else if (int64_t step = record.place.line - line_; step != 1) {
      TextPiece& piece = index_.pieces.back();
      piece.line_steps.append(piece.rows - 1 - stepped_rows_, '\1');
      piece.line_steps.append(step / 255, '\xFF') += static_cast<char>(step % 255);
      stepped_rows_ = piece.rows;
    }
    TextPiece& piece = index_.pieces.back();
    ++piece.rows;
    piece.bytes = record.place.offset + std::ssize(record.text) - piece.start.offset;
    line_ = record.place.line;
  }

  size_t file_;
  TextFileIndex& index_;
  RecordReader reader_;
  TextLayout layout_;
  std::mutex mutex_;
  bool ended_ = false;
  int64_t next_piece_ = 0;
  int64_t line_ = 0;
  int64_t stepped_rows_ = 0;
};

/// Each thread takes a file of its own. When none is left, it helps with those of the others.
class IndexPass {
 public:
  explicit IndexPass(const TextInput& input, int threads)
      : input_(input),
        pool_(int64_t{threads} * 8 * RecordReader::kChunkBytes),
        progress_("counting the rows of " + input.files.title(), 0, "rows"),
        total_(input.files.title()),
        cutters_(threads) {
    index_.files.resize(input.files.files.size());
    parallel_for(threads, threads, [this](int64_t thread, int /*worker*/) { work(thread); });
  }

  TextIndex finish() {
    index_.survey = total_.finish();
    return std::move(index_);
  }

 private:
  void work(size_t thread) {
    for (size_t file = next_file_++; file < index_.files.size(); file = next_file_++) {
      std::shared_ptr<FileCutter> cutter;
      {
        const std::scoped_lock lock(cutters_[thread].mutex);
        cutters_[thread].current = cutter =
            std::make_shared<FileCutter>(input_, file, index_.files[file], pool_);
      }
      add_layout(*cutter);
      survey(*cutter);
    }
    for (size_t i = 1; i < cutters_.size(); ++i) {
      Slot& other = cutters_[(thread + i) % cutters_.size()];
      std::unique_lock lock(other.mutex);
      const std::shared_ptr<FileCutter> cutter = other.current;
      lock.unlock();
      if (cutter) survey(*cutter);
    }
  }

  void add_layout(const FileCutter& cutter) {
    total_.add(input_.format->parser(cutter.layout())->survey({}), cutter.file(), -1);
    const std::scoped_lock lock(layouts_mutex_);
    const auto [found, added] =
        layout_numbers_.emplace(wire::encode(cutter.layout()), layout_numbers_.size());
    if (added) index_.layouts.push_back(cutter.layout());
    index_.files[cutter.file()].layout = found->second;
  }

  void survey(FileCutter& cutter) {
    const std::unique_ptr<RecordParser> parser = input_.format->parser(cutter.layout());
    for (TextChunk chunk; cutter.next(chunk);) {
      if (input_.format->may_be_in_any_encoding()) {
        const TextRecord* const invalid = mark_invalid_text(chunk.records);
        if (invalid != nullptr && !input_.encoding)
          fail_not_utf8(invalid->place.line, input_.files.files[cutter.file()].path);
      }
      total_.add(parser->survey(chunk.records), cutter.file(), chunk.records.front().place.offset);
      progress_.add(std::ssize(chunk.records));
    }
  }

  struct Slot {
    std::mutex mutex;  ///< Held while the file is being opened, so that a helper waits for it.
    std::shared_ptr<FileCutter> current;
  };

  const TextInput& input_;
  BufferPool pool_;
  Progress progress_;
  SurveyTotal total_;
  TextIndex index_;
  std::atomic<size_t> next_file_ = 0;
  std::vector<Slot> cutters_;
  std::mutex layouts_mutex_;
  std::map<std::string, int64_t> layout_numbers_;
};

Buffer build_text_index(const TextInput& input) {
  const int threads =
      input.files.file_system->remote() ? std::max(usable_cpus(), 8) : usable_cpus();
  const std::string encoded = wire::encode(IndexPass(input, std::min(threads, 64)).finish());
  Buffer bytes = allocate_buffer(std::ssize(encoded));
  std::ranges::copy(cell_of(encoded), bytes.data());
  return bytes;
}

}  // namespace

int64_t TextPiece::line_of(int64_t row) const {
  int64_t line = start.line;
  for (size_t i = 0; row > 0 && i < line_steps.size(); ++i) {
    const auto step = static_cast<uint8_t>(line_steps[i]);
    line += step;
    if (step != 255) --row;
  }
  return line + row;
}

TextIndex text_index(const TextInput& input, storage::Indexes& indexes) {
  // Raise the number if a member gets another meaning.
  const std::string key =
      index_name<TextFileIndex, TextPiece, TextLayout, Framing, TextSurvey, ColumnSurvey>(
          "text index 1 " + input.key(), input.files);
  const Buffer bytes = storage::index_of_files(input.files, key, indexes, /*quick_bytes=*/kMiB,
                                               [&] { return build_text_index(input); });
  return wire::decode<TextIndex>(text_of(bytes.as<const std::byte>()));
}

}  // namespace headrace::formats
