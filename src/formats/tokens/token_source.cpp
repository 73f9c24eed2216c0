#include "formats/tokens/token_source.h"

#include <algorithm>

#include "core/fail.h"
#include "core/limits.h"
#include "formats/passed_over.h"
#include "formats/tokens/document_index.h"
#include "formats/values/mapped_rows.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

constexpr int64_t kTokenBytes = sizeof(int64_t);

/// Returns the length of the rows, which 2-D arrays bring with them. It is unset for documents.
std::optional<int64_t> token_row_length(const TokenFiles& files, const TokenOptions& options) {
  const std::vector<TokenLayout>& layouts = files.layouts();
  std::optional<int64_t> length = options.length;
  if (!length && !layouts.empty()) length = layouts.front().row_tokens;
  for (size_t file = 0; file < layouts.size(); ++file) {
    const std::optional<int64_t> own = layouts[file].row_tokens;
    if (own && (options.separator || options.overlap > 0 || (options.length && own != length))) {
      fail<ArgumentError>(
          "'{}' has two axes, and is read as its own rows of {} tokens; leave out length, overlap "
          "and separator, or save it with one axis",
          files.info(file).path, *own);
    }
    if (!options.length && own != length) {
      fail<DataError>("'{}' and '{}' do not have rows of the same length; read them separately",
                      files.info(0).path, files.info(file).path);
    }
  }
  if (length && (*length < 1 || *length > kMaxRowBytes / kTokenBytes))
    fail<ArgumentError>("length must be from 1 to {}, not {}", kMaxRowBytes / kTokenBytes, *length);
  return length;
}

class TokenSource : public Source {
 public:
  TokenSource(storage::FileSet files, const TokenOptions& options, storage::Indexes& indexes)
      : files_(std::move(files), options.dtype, indexes) {
    Field field{.name = "input_ids", .dtype = DType::kInt64};
    if (const std::optional<int64_t> length = token_row_length(files_, options)) {
      if (options.overlap >= *length) {
        fail<ArgumentError>("overlap must be less than the length of {}, not {}", *length,
                            options.overlap);
      }
      length_ = *length;
      stride_ = length_ - options.overlap;
      field.shape = {length_};
    } else {
      documents_.emplace(files_, options.separator, indexes);
      field.kind = Kind::kList;
    }
    Fingerprint fingerprint = files_.set().fingerprint();
    fingerprint.add(length_).add(stride_).add(options.separator.value_or(-1));
    for (const TokenLayout& layout : files_.layouts()) {
      tokens_ += layout.tokens;
      fingerprint.add(name_of(layout.dtype));
    }
    for (size_t file = 0; file < files_.layouts().size(); ++file) add_blocks(file);
    manifest_.schema = {field};
    manifest_.row_bytes =
        kTokenBytes *
        (documents_ ? divide_up(tokens_, std::max<int64_t>(manifest_.rows(), 1)) : length_);
    manifest_.cell_bytes = {manifest_.row_bytes};
    manifest_.fingerprint = fingerprint.add(manifest_.rows()).hex();
    manifest_.title = files_.set().title();
    manifest_.random_access = true;
    manifest_.remote = files_.set().file_system->remote();
    manifest_.in_memory = !manifest_.remote;
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    if (take_mapped_rows(*this, ids, columns, out)) return;
    std::vector<TokenRun> runs(ids.size());
    std::ranges::transform(ids, runs.begin(), [this](int64_t id) { return run_of(id); });
    for (Column& column : out)
      files_.widen(runs, documents_ ? make_cells(runs, column, pool) : column.values.data(), pool);
  }

  [[nodiscard]] bool find_lists(std::span<const int64_t> ids, int /*column*/,
                                std::span<StoredList> out) const override {
    TokenRun whole{.file = files_.layouts().size()};
    const std::byte* start = nullptr;
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto [file, tokens] = run_of(ids[i]);
      if (std::exchange(whole.file, file) != file) start = files_.find(whole);
      const DType dtype = files_.layouts()[file].dtype;
      out[i] = {tokens.size(), start != nullptr ? start + (tokens.begin * size_of(dtype)) : nullptr,
                dtype};
    }
    return true;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int /*column*/) const override {
    if (!documents_) return manifest_.row_bytes;
    const Range ids = manifest_.block_ids(block);
    const int64_t tokens = run_of(ids.end - 1).tokens.end - run_of(ids.begin).tokens.begin;
    return kTokenBytes * divide_up(tokens, ids.size());
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }

  [[nodiscard]] std::string identity() const override {
    return Fingerprint().add(files_.set().identity()).add(manifest_.fingerprint).hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const size_t file = run_of(id).file;
    return fmt::format("{} {} of '{}'", documents_ ? "document" : "row", id - first_ids_[file],
                       files_.info(file).path);
  }

  [[nodiscard]] std::optional<TokenCounts> counts() const {
    if (documents_) return std::nullopt;
    TokenCounts counts{.rows = manifest_.rows()};
    for (size_t file = 0; file < files_.layouts().size(); ++file) {
      if (rows_in(file) > 0) counts.tokens += run_in(file, rows_in(file) - 1).end;
    }
    counts.dropped_tokens = tokens_ - counts.tokens;
    return counts;
  }

  void warn_of_doubts() const {
    PassedOver wider;
    PassedOver narrower;
    PassedOver short_files;
    for (size_t file = 0; file < files_.layouts().size(); ++file) {
      if (files_.layouts()[file].looks_wider) wider.add(files_.info(file).path);
      if (files_.layouts()[file].looks_narrower) narrower.add(files_.info(file).path);
      if (rows_in(file) == 0) short_files.add(files_.info(file).path);
    }
    if (narrower.count > 0) {
      warn(fmt::format(
          "many tokens at the start of {} are above 16 million, as when tokens are read with too "
          "wide a dtype; check the dtype that the files were written with",
          narrower.names()));
    }
    if (wider.count > 0) {
      warn(fmt::format(
          "every second token at the start of {} is zero or nearly so, as when tokens are read "
          "with too narrow a dtype; check the dtype that the files were written with",
          wider.names()));
    }
    // Tails that would not fill one more row together are no fault of how the files were cut.
    const int64_t lost = counts().value_or(TokenCounts()).dropped_tokens;
    if (lost > tokens_ / 10 && (short_files.count > 0 || lost >= length_)) {
      warn(fmt::format(
          "{} of {} tokens are left out, since {} cannot fill one row of {}; lower the length, or "
          "read documents with separator= and pack them",
          lost, tokens_, short_files.count > 0 ? short_files.names() : "the tail of each file",
          length_));
    }
  }

 private:
  [[nodiscard]] int64_t rows_in(size_t file) const {
    if (documents_) return std::ssize(documents_->ends(file));
    const int64_t tokens = files_.layouts()[file].tokens;
    return tokens < length_ ? 0 : ((tokens - length_) / stride_) + 1;
  }

  [[nodiscard]] Range run_in(size_t file, int64_t row) const {
    if (!documents_) return {row * stride_, (row * stride_) + length_};
    const std::span<const int64_t> ends = documents_->ends(file);
    return {row > 0 ? ends[row - 1] : 0, ends[row]};
  }

  /// A file without rows starts at the same id as the next one, which this finds.
  [[nodiscard]] TokenRun run_of(int64_t id) const {
    const size_t file = std::ranges::upper_bound(first_ids_, id) - first_ids_.begin() - 1;
    return {file, run_in(file, id - first_ids_[file])};
  }

  /// Even one file gets many blocks, so that shuffles of blocks mix it. Their size is part of the
  /// order that stored cursors stand for.
  void add_blocks(size_t file) {
    const int64_t block_tokens = std::clamp<int64_t>(tokens_ / 1024, 1 << 16, 1 << 22);
    const int64_t rows = rows_in(file);
    first_ids_.push_back(manifest_.rows());
    for (int64_t row = 0; row < rows;) {
      if (documents_) {
        const std::span<const int64_t> ends = documents_->ends(file);
        const int64_t wanted = run_in(file, row).begin + block_tokens;
        row = std::ranges::lower_bound(ends, wanted) - ends.begin() + 1;
      } else {
        row += divide_up(block_tokens, stride_);
      }
      manifest_.block_starts.push_back(first_ids_.back() + std::min(row, rows));
    }
  }

  /// Gives `column` a cell for each run, and returns the memory of them all.
  static std::byte* make_cells(std::span<const TokenRun> runs, Column& column,
                               const BufferPool& pool) {
    int64_t tokens = 0;
    for (const TokenRun& run : runs) tokens += run.tokens.size();
    column.owners = {pool.allocate(tokens * kTokenBytes)};
    column.cells.clear();
    const std::byte* start = column.owners[0].data();
    for (const TokenRun& run : runs)
      start += column.cells.emplace_back(start, run.tokens.size() * kTokenBytes).size();
    return column.owners[0].data();
  }

  TokenFiles files_;
  std::optional<DocumentIndex> documents_;  ///< Unset if the rows have one length.
  int64_t length_ = 0;
  int64_t stride_ = 0;  ///< The tokens from the start of one row to the start of the next.
  int64_t tokens_ = 0;
  std::vector<int64_t> first_ids_;  ///< Of each file.
};

}  // namespace

OpenedTokens open_tokens(storage::FileSet files, const TokenOptions& options,
                         storage::Indexes& indexes, bool warns) {
  const auto source = std::make_shared<const TokenSource>(std::move(files), options, indexes);
  if (warns) source->warn_of_doubts();
  return {source, source->counts()};
}

}  // namespace headrace::formats
