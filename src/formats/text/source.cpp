#include "formats/text/source.h"

#include <algorithm>
#include <mutex>

#include "core/column/field_lookup.h"
#include "core/fail.h"

namespace headrace::formats {
namespace {

/// It bounds the list of records that a scanner holds, however short their lines are.
constexpr int64_t kDecodedRecords = 8192;

/// A reader, and the id of its next row.
struct PlacedReader {
  RecordReader records;
  int64_t id;
};

class TextSource : public Source {
 public:
  TextSource(TextInput input, const std::optional<std::vector<std::string>>& columns,
             const std::map<std::string, Field>& types, storage::Indexes& indexes)
      : input_(std::move(input)), index_(text_index(input_, indexes)) {
    manifest_.title = input_.files.title();
    manifest_.remote = input_.files.file_system->remote();
    list_pieces();
    check_survey();
    choose_columns(columns, types);
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    return std::make_unique<TextScanner>(*this, ids, columns, pool);
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> /*columns*/) const override {
    int64_t most = 0;
    for (size_t file = 0; file < index_.files.size(); ++file) {
      const TextFileIndex& index = index_.files[file];
      most = std::max(most, ByteStream::memory_bytes(input_.files, file, index.compression) +
                                index.reader_bytes);
    }
    return most;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    if (!manifest_.schema[column].ragged()) return manifest_.cell_bytes[column];
    const int64_t row_bytes = divide_up(block_bytes_[block], manifest_.block_ids(block).size());
    return divide_up(manifest_.cell_bytes[column] * row_bytes, manifest_.row_bytes);
  }

  [[nodiscard]] bool may_have_gaps(int column) const override { return may_have_gaps_[column]; }

  [[nodiscard]] std::string identity() const override {
    Fingerprint hash;
    hash.add(input_.files.identity()).add(input_.key());
    for (const Field& field : manifest_.schema) hash.add(field.name).add(field.type_name());
    return hash.hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const Piece& piece = piece_of(id);
    return fmt::format("line {} of '{}'", piece.index->line_of(id - piece.first_id),
                       input_.files.files[piece.file].path);
  }

 private:
  struct Piece {
    int64_t first_id;
    size_t file;
    const TextPiece* index;
  };

  class TextScanner : public Scanner {
   public:
    TextScanner(const TextSource& source, Range ids, std::span<const int> columns,
                const BufferPool& pool)
        : source_(source),
          file_(source.piece_of(ids.begin).file),
          tile_(source.manifest_.schema, columns, pool),
          parser_(source.input_.format->parser(source.layout_of(file_))),
          reader_(source.enter(ids, pool)) {
      while (reader_->id < ids.begin) read(ids.begin - reader_->id);
    }
    TextScanner(const TextScanner&) = delete;
    TextScanner& operator=(const TextScanner&) = delete;
    ~TextScanner() override { source_.park(std::move(reader_), file_); }

    void next(int64_t rows, std::span<Column> out) override {
      const std::span<ColumnBuilder> builders = tile_.start(out);
      for (; rows > 0; rows -= std::ssize(chunk_.records)) {
        read(rows);
        if (source_.index_.survey.bad_rows > 0 && source_.input_.format->may_be_in_any_encoding())
          mark_invalid_text(chunk_.records);
        parser_->decode(chunk_.records, builders);
      }
      tile_.finish();
    }

   private:
    void read(int64_t rows) {
      // After a failure the reader's place is unknown, so it is put back only on success.
      std::unique_ptr<PlacedReader> reader = std::move(reader_);
      reader->records.read(std::min(rows, kDecodedRecords), chunk_);
      if (chunk_.records.empty()) {
        fail<DataError>("'{}' has fewer rows than when it was opened; open it again",
                        reader->records.path());
      }
      reader->id += std::ssize(chunk_.records);
      reader_ = std::move(reader);
    }

    const TextSource& source_;
    size_t file_;
    TileBuilder tile_;
    std::unique_ptr<RecordParser> parser_;
    std::unique_ptr<PlacedReader> reader_;
    TextChunk chunk_;
  };

  [[nodiscard]] const TextLayout& layout_of(size_t file) const {
    return index_.layouts[index_.files[file].layout];
  }

  [[nodiscard]] bool seekable(size_t file) const {
    return index_.files[file].compression == Compression::kNone &&
           is_utf8_encoding(input_.encoding);
  }

  [[nodiscard]] const Piece& piece_of(int64_t id) const {
    return *(std::ranges::upper_bound(pieces_, id, {}, &Piece::first_id) - 1);
  }

  /// Returns a reader at or before the first of `ids`.
  [[nodiscard]] std::unique_ptr<PlacedReader> enter(Range ids, const BufferPool& pool) const {
    const Piece& first = piece_of(ids.begin);
    if (const std::unique_lock lock(parked_mutex_, std::try_to_lock);
        lock && parked_ && parked_file_ == first.file && parked_->id <= ids.begin &&
        (parked_->id >= first.first_id || !seekable(first.file))) {
      return std::move(parked_);
    }
    // Two more bytes hold the line end of the last record.
    const TextPiece& last = *piece_of(ids.end - 1).index;
    const Range wanted{first.index->start.offset, last.start.offset + last.bytes + 2};
    TextStream stream(input_.files, first.file, index_.files[first.file].compression,
                      input_.encoding, wanted, pool);
    return std::make_unique<PlacedReader>(
        RecordReader(std::move(stream), layout_of(first.file).framing, first.index->start, pool),
        first.first_id);
  }

  /// Keeps the latest reader that stopped within a block, since `dataset[i]` and iteration go on
  /// from there. Entering a compressed file anew for each of their reads would take quadratic time.
  void park(std::unique_ptr<PlacedReader> reader, size_t file) const {
    if (!reader || std::ranges::binary_search(manifest_.block_starts, reader->id)) return;
    if (manifest_.remote) return;  // Its requests must not outlive the scan.
    if (const std::unique_lock lock(parked_mutex_, std::try_to_lock); lock) {
      std::swap(parked_, reader);
      parked_file_ = file;
    }
  }

  /// A piece is a block, but a file that can only be read from its start is one block.
  void list_pieces() {
    Fingerprint fingerprint = input_.files.fingerprint();
    int64_t bytes = 0;
    for (size_t file = 0; file < index_.files.size(); ++file) {
      for (const TextPiece& piece : index_.files[file].pieces) {
        const bool joins = !seekable(file) && !pieces_.empty() && pieces_.back().file == file;
        pieces_.push_back({manifest_.rows(), file, &piece});
        if (!joins) {
          manifest_.block_starts.push_back(manifest_.rows());
          block_bytes_.push_back(0);
        }
        manifest_.block_starts.back() += piece.rows;
        block_bytes_.back() += piece.bytes + 1;
        bytes += piece.bytes + 1;
        fingerprint.add(piece.rows);
      }
    }
    manifest_.row_bytes = per_row(bytes);
    manifest_.fingerprint = fingerprint.hex();
  }

  [[nodiscard]] int64_t per_row(int64_t bytes) const {
    return divide_up(bytes, std::max<int64_t>(manifest_.rows(), 1));
  }

  void check_survey() const {
    const TextSurvey& survey = index_.survey;
    if (survey.bad_rows > 0 && survey.columns.empty()) {
      fail<DataError>("no row of '{}' can be read. In line {} of '{}', {}", manifest_.title,
                      survey.first_bad.line, input_.files.files[survey.first_bad.file].path,
                      survey.first_bad.text);
    }
    if (survey.columns.empty()) fail<DataError>("'{}' is empty: it has no column", manifest_.title);
    std::vector<bool> checked(index_.layouts.size());
    for (size_t file = 0; file < index_.files.size(); ++file) {
      if (checked[index_.files[file].layout]) continue;
      checked[index_.files[file].layout] = true;
      input_.format->check(layout_of(file), file, survey, input_.files);
    }
  }

  void choose_columns(const std::optional<std::vector<std::string>>& names,
                      const std::map<std::string, Field>& types) {
    const std::vector<ColumnSurvey>& columns = index_.survey.columns;
    Schema all;
    for (const ColumnSurvey& column : columns) all.push_back({column.name});
    for (const auto& [name, type] : types) field_index(all, name);
    for (const size_t i : chosen_fields(all, names)) {
      const ColumnSurvey& column = columns[i];
      // A separator at the end of each line is no column.
      if (!names && i > 0 && column.bytes == 0 && column.values > 0 &&
          column.name == unnamed_column(i) && !layout_of(0).header_line.empty())
        continue;
      const auto stated = types.find(column.name);
      add_column(column, stated != types.end() ? std::optional(stated->second) : std::nullopt);
    }
  }

  void add_column(const ColumnSurvey& column, const std::optional<Field>& stated) {
    Field field = input_.format->type_of(column, stated, input_.files);
    field.name = column.name;
    field.verbatim = !stated || !(stated->kind == Kind::kList || lists_cells(stated->kind));
    const int64_t bytes =
        field.kind == Kind::kList ? column.items * size_of(field.dtype) : column.bytes;
    manifest_.cell_bytes.push_back(field.ragged() ? per_row(bytes) : field.row_bytes());
    const bool nulls = (column.looks & looks::kNull) != 0;
    may_have_gaps_.push_back(stated || nulls || index_.survey.bad_rows > 0 ||
                             column.values != manifest_.rows());
    manifest_.schema.push_back(std::move(field));
    LogicalTypes& types = manifest_.logical_types.emplace_back();
    if (manifest_.schema.back().time_type.empty()) return;
    if ((column.looks & looks::kZonedTime) != 0) types.emplace(kUtcType);
    if ((column.looks & (looks::kLocalTime | looks::kDate)) != 0) types.emplace(kPlainType);
  }

  TextInput input_;
  TextIndex index_;
  std::vector<Piece> pieces_;
  std::vector<int64_t> block_bytes_;
  std::vector<bool> may_have_gaps_;

  // Nobody waits for this lock, which a thread may have held when the process was forked.
  mutable std::mutex parked_mutex_;
  mutable std::unique_ptr<PlacedReader> parked_;
  mutable size_t parked_file_ = 0;
};

}  // namespace

SourcePtr open_text(TextInput input, const std::optional<std::vector<std::string>>& columns,
                    const std::map<std::string, Field>& types, storage::Indexes& indexes) {
  return std::make_shared<TextSource>(std::move(input), columns, types, indexes);
}

}  // namespace headrace::formats
