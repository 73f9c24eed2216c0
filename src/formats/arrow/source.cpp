#include "formats/arrow/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "formats/arrow/batch_reader.h"

namespace headrace::formats {
namespace {

class ArrowScanner : public Scanner {
 public:
  ArrowScanner(const IpcFiles& files, const UnifiedSchema& table, std::span<const int> columns,
               const BufferPool& pool, const BatchPlace& place, Range rows)
      : reader_(files, table, columns, pool), next_(rows.begin) {
    reader_.enter(place, rows);
  }

  void next(int64_t rows, std::span<Column> out) override {
    reader_.start(out);
    reader_.read({next_, next_ + rows});
    reader_.finish();
    next_ += rows;
  }

 private:
  BatchReader reader_;
  int64_t next_;
};

std::vector<FileColumns> columns_of_each(const IpcFiles& files) {
  std::vector<FileColumns> columns;
  columns.reserve(files.all().size());
  for (size_t file = 0; file < files.all().size(); ++file)
    columns.push_back({&files.schema(file).columns, !files.all()[file].batches.empty()});
  return columns;
}

/// Scales the size of a leaf in its samples to one row.
double per_row(int64_t bytes, const LeafSize& sample) {
  const double mean =
      static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(sample.rows, 1));
  return std::min<double>(mean, kMaxRowBytes);
}

class ArrowSource : public Source {
 public:
  ArrowSource(storage::FileSet files, const ArrowOptions& options, storage::Indexes& indexes)
      : files_(std::move(files), options.nested, indexes),
        partitions_(hive_partitions(files_.set(), {})),
        table_(files_.set().files, columns_of_each(files_), partitions_,
               {.columns = options.columns,
                .union_by_name = options.union_by_name,
                .nested = options.nested}),
        nested_(options.nested) {
    manifest_.schema = table_.schema();
    manifest_.hidden_columns = table_.hidden_columns();
    manifest_.logical_types = table_.logical_types();
    manifest_.classes = table_.classes(files_.set(), /*from_info_file=*/true);
    manifest_.title = files_.set().title();
    manifest_.remote = files_.set().file_system->remote();
    manifest_.random_access = files_.mapped();
    index_blocks();
    measure();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    const int64_t block = manifest_.block_of(ids.begin);
    const int64_t start = manifest_.block_starts[block];
    return std::make_unique<ArrowScanner>(files_, table_, columns, pool, places_[block],
                                          Range{ids.begin - start, ids.end - start});
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    BatchReader reader(files_, table_, columns, pool);
    reader.start(out);
    for (size_t i = 0; i < ids.size();) {
      const int64_t block = manifest_.block_of(ids[i]);
      const Range whole = manifest_.block_ids(block);
      Range run{ids[i], ids[i]};
      for (; i < ids.size() && ids[i] == run.end && run.end < whole.end; ++i) ++run.end;
      const Range rows{run.begin - whole.begin, run.end - whole.begin};
      reader.enter(places_[block], rows);
      reader.read(rows);
    }
    reader.finish();
  }

  [[nodiscard]] bool find_lists(std::span<const int64_t> ids, int column,
                                std::span<StoredList> out) const override {
    if (!files_.mapped()) return false;
    BatchReader reader(files_, table_, {&column, 1}, BufferPool(0));
    Range whole;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] < whole.begin || ids[i] >= whole.end) {
        const int64_t block = manifest_.block_of(ids[i]);
        whole = manifest_.block_ids(block);
        reader.enter(places_[block], {0, whole.size()});
      }
      const std::optional<StoredList> list = reader.find_list(ids[i] - whole.begin);
      if (!list) return false;
      out[i] = *list;
    }
    return true;
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    int64_t most = 0;
    for (size_t file = 0; file < files_.all().size() && !files_.mapped(); ++file) {
      if (!files_.all()[file].batches.empty()) most = std::max(most, held_bytes(file, columns));
    }
    return most;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    return static_cast<int64_t>(std::ceil(mean_bytes(places_[block].file, column)));
  }

  [[nodiscard]] bool typeless(int column) const override {
    return table_.typeless(column) && !manifest_.schema[column].ragged();
  }

  [[nodiscard]] std::string identity() const override {
    return Fingerprint().add(files_.set().identity()).add(nested_ ? "nested arrow" : "arrow").hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const int64_t block = manifest_.block_of(id);
    const BatchPlace& place = places_[block];
    return fmt::format("row {} of '{}'", place.start_in_file + id - manifest_.block_starts[block],
                       files_.set().files[place.file].path);
  }

 private:
  void index_blocks() {
    Fingerprint fingerprint = files_.set().fingerprint();
    for (size_t file = 0; file < files_.all().size(); ++file) {
      BatchPlace place{.file = file};
      for (const IpcBlock& batch : files_.all()[file].batches) {
        places_.push_back(place);
        manifest_.block_starts.push_back(manifest_.rows() + batch.rows);
        fingerprint.add(batch.rows);
        ++place.batch;
        place.start_in_file += batch.rows;
      }
      file_rows_.push_back(place.start_in_file);
    }
    manifest_.fingerprint = fingerprint.hex();
  }

  /// Returns the mean over all rows of a size that `bytes_in` gives for a row of each file.
  template <typename BytesIn>
  [[nodiscard]] int64_t mean_over_files(const BytesIn& bytes_in) const {
    __int128_t bytes = 0;
    for (size_t file = 0; file < file_rows_.size(); ++file) {
      if (file_rows_[file] > 0)
        bytes += static_cast<__int128_t>(std::ceil(bytes_in(file))) * file_rows_[file];
    }
    return static_cast<int64_t>(bytes / std::max<int64_t>(manifest_.rows(), 1));
  }

  void measure() {
    manifest_.row_bytes = mean_over_files([&](size_t file) {
      double bytes = 0;
      for (const IpcLeaf& leaf : files_.all()[file].leaves)
        bytes += per_row(leaf.size.bytes, leaf.size);
      return bytes;
    });
    for (int column = 0; column < std::ssize(manifest_.schema); ++column) {
      const Field& field = manifest_.schema[column];
      manifest_.cell_bytes.push_back(
          field.ragged() ? mean_over_files([&](size_t file) { return mean_bytes(file, column); })
                         : field.row_bytes());
    }
  }

  [[nodiscard]] double mean_bytes(size_t file, int column) const {
    const Field& field = manifest_.schema[column];
    if (!field.ragged()) return static_cast<double>(field.row_bytes());
    const auto* const text = std::get_if<std::string>(&table_.constant(file, column));
    double bytes = text != nullptr ? static_cast<double>(text->size()) : 0;
    for (const ParquetColumn& part : table_.parts(file, column)) {
      const LeafSize& size = files_.all()[file].leaves[part.leaf].size;
      bytes += per_row(ragged_bytes(field, part, size), size);
    }
    return bytes;
  }

  /// Estimates the windows, decompressors, dictionaries and requests of a scanner in `file`.
  [[nodiscard]] int64_t held_bytes(size_t file, std::span<const int> columns) const {
    const IpcFile& own = files_.all()[file];
    const auto rows = static_cast<double>(std::ranges::max(own.batches, {}, &IpcBlock::rows).rows);
    int64_t held = 0;
    int64_t unread = 0;
    for (const int column : columns) {
      for (const ParquetColumn& part : table_.parts(file, column)) {
        const IpcLeaf& leaf = own.leaves[part.leaf];
        const double mean = per_row(leaf.size.bytes, leaf.size);
        const auto bytes = static_cast<int64_t>(std::min(mean * rows, 0x1p48));
        const int64_t streams = std::min<int64_t>(leaf.buffers, 3) + part.list_depth;
        held += leaf.dictionary_bytes + (streams * IpcBuffer::kWindowBytes) + (2 * int64_t(mean));
        if (own.compressed) {
          held += std::min(decompressor_bytes(Compression::kZstd, bytes), 2 * bytes) +
                  (streams * 256 * kKiB);
        }
        if (manifest_.remote) held += std::min(bytes, (leaf.buffers + part.list_depth) * kMiB);
        unread += bytes;
      }
    }
    return held + (manifest_.remote ? std::min(unread, 16 * kMiB) : 0);
  }

  IpcFiles files_;
  Partitions partitions_;
  UnifiedSchema table_;
  bool nested_;
  std::vector<BatchPlace> places_;
  std::vector<int64_t> file_rows_;
};

}  // namespace

SourcePtr open_arrow(storage::FileSet files, const ArrowOptions& options,
                     storage::Indexes& indexes) {
  return std::make_shared<ArrowSource>(std::move(files), options, indexes);
}

}  // namespace headrace::formats
