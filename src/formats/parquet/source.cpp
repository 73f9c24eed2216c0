#include "formats/parquet/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "core/column/cells.h"
#include "core/column/field_lookup.h"
#include "core/thread/locked_cache.h"
#include "core/thread/parallel_for.h"
#include "formats/io/data_files.h"
#include "formats/lake/lake_table.h"
#include "formats/parquet/byte_range.h"
#include "formats/parquet/decode/column_reader.h"
#include "formats/parquet/footer_set.h"
#include "formats/parquet/unified_schema.h"
#include "formats/views/predicate.h"
#include "storage/remote/prefetched_file.h"

namespace headrace::formats {
namespace {

/// For work that mostly waits for a network.
constexpr int kRemoteThreads = 64;

class ParquetScanner : public Scanner {
 public:
  explicit ParquetScanner(std::shared_ptr<SharedPages> shared) : to_open_(std::move(shared)) {}

  void next(int64_t rows, std::span<Column> out) override { next_encoded(rows, out, {}); }

  void next_encoded(int64_t rows, std::span<Column> out,
                    std::span<DictionaryColumn> encoded) override {
    if (std::exchange(seek_together_, false)) {
      parallel_for(std::ssize(readers), kRemoteThreads,
                   [&](int64_t i, int /*worker*/) { readers[i]->seek(); });
    }
    if (const std::shared_ptr<SharedPages> pages = std::move(to_open_)) {
      for (size_t i = pages->draw_column(); i < readers.size(); i = pages->draw_column())
        readers[i]->seek();
    }
    for (size_t i = 0; i < readers.size(); ++i) {
      if (!encoded.empty() && encoded[i].wanted) {
        readers[i]->read_encoded(rows, out[i], encoded[i]);
      } else {
        readers[i]->read(rows, out[i]);
      }
    }
  }

  /// For a remote row group that is entered in the middle, where each column must follow a chain
  /// of page headers, a round trip each.
  void seek_together() { seek_together_ = true; }

  std::vector<std::unique_ptr<ParquetColumnReader>> readers;

 private:
  bool seek_together_ = false;
  std::shared_ptr<SharedPages> to_open_;  ///< Null once the readers have started.
};

/// Whether any alternative is left once `fails` has ruled out the conditions that it can.
template <typename Fails>
bool may_keep(const Filters& filters, const Fails& fails) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::vector<Condition>& all) {
           return std::ranges::none_of(all, fails);
         });
}

/// Makes each condition's test once, however many files and row groups there are.
class Tests {
 public:
  const Predicate& of(const Condition& condition, const Field& field) {
    return tests_.try_emplace(&condition, condition, field).first->second;
  }

 private:
  std::map<const Condition*, Predicate> tests_;
};

class ParquetSource : public Source {
 public:
  ParquetSource(storage::FileSet files, const ParquetOptions& options, bool by_folders,
                storage::Indexes& indexes, const LakeTable* lake)
      : files_(std::move(files)),
        partitions_(lake != nullptr ? lake->partitions
                                    : hive_partitions(files_, options.partition_types)),
        log_hash_(lake != nullptr ? lake->hash : ""),
        nested_(options.nested) {
    const TableSchema* const declared = lake != nullptr ? &lake->schema : nullptr;
    manifest_.title = files_.title();
    manifest_.remote = files_.file_system->remote();
    if (by_folders) drop_partitions(options.filters);
    footers_ = parquet_footers(files_, options.nested, indexes, declared);
    std::vector<FileColumns> columns;
    for (const ParquetFooter& footer : *footers_)
      columns.push_back({footer.columns.get(), !footer.row_groups.empty()});
    table_.emplace(files_.files, std::move(columns), partitions_, options, declared);
    manifest_.schema = table_->schema();
    manifest_.hidden_columns = table_->hidden_columns();
    manifest_.logical_types = table_->logical_types();
    manifest_.classes = table_->classes(files_, /*from_info_file=*/!manifest_.remote);
    measure_files(options.filters);
    index_blocks(options.filters);
    measure_columns();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    const int64_t index = manifest_.block_of(ids.begin);
    const Range whole = manifest_.block_ids(index);
    const Block& block = blocks_[index];
    const Range rows{ids.begin - whole.begin, ids.end - whole.begin};
    const std::vector<storage::ReadRange> ranges = ranges_of(block, columns, rows);
    std::vector<std::shared_ptr<const storage::File>> files;
    if (!ranges.empty()) files.assign(ranges.size(), files_.open(block.file));
    const std::shared_ptr<SharedPages> shared = manifest_.remote ? nullptr : shared_pages_of(index);
    auto scanner = std::make_unique<ParquetScanner>(shared);
    if (manifest_.remote && !ranges.empty()) {
      files = storage::prefetch(files.front(), files_.files[block.file].size, ranges, pool);
      const auto hops = [](const storage::ReadRange& one) {
        return one.wanted.begin > one.bytes.begin;
      };
      if (std::ranges::any_of(ranges, hops)) scanner->seek_together();
    }
    auto file = files.begin();
    for (const int column : columns) {
      const Field& field = manifest_.schema[column];
      const ParquetColumn* const stored = table_->stored(block.file, column);
      if (stored == nullptr) {
        scanner->readers.push_back(
            read_constant_column(field, table_->constant(block.file, column)));
        continue;
      }
      const auto input_for = [&](const ParquetColumn& part) -> ChunkInput {
        const ParquetChunk& chunk = block.group->chunks[part.leaf];
        return {.file = *file++,
                .path = files_.files[block.file].path,
                .column = part,
                .field = field,
                .chunk = chunk,
                .always_compressed = (*footers_)[block.file].always_compressed,
                .remote = manifest_.remote,
                .group_rows = whole.size(),
                .group_start = block.start_in_file,
                .marks = ids == whole ? nullptr : marks_for(index, part.leaf, chunk),
                .shared = chunk.bytes.size() >= 8 * kKiB ? shared : nullptr,
                .pool = pool};
      };
      if (field.kind == Kind::kNested) {
        std::vector<ChunkInput> inputs;
        std::ranges::transform(stored->leaves, std::back_inserter(inputs), input_for);
        scanner->readers.push_back(read_nested_column(*stored, std::move(inputs), rows.begin));
        continue;
      }
      const auto read = stored->list_depth > 0 ? read_list_column : read_flat_column;
      scanner->readers.push_back(read(input_for(*stored), rows.begin));
    }
    return scanner;
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    int64_t most = 0;
    for (const Block& block : blocks_) {
      int64_t bytes = 0;
      int64_t in_passing = 0;  // Pages as stored: one at a time, or all when remote.
      for (const int column : columns) {
        for (const ParquetColumn& part : table_->parts(block.file, column)) {
          const ParquetChunk& chunk = block.group->chunks[part.leaf];
          bytes += chunk.reader_bytes;
          const int64_t stored = std::max(chunk.dictionary_bytes, chunk.page_bytes);
          in_passing = manifest_.remote ? in_passing + stored : std::max(in_passing, stored);
        }
      }
      bytes += in_passing;
      if (manifest_.remote) {
        const std::vector<storage::ReadRange> ranges =
            ranges_of(block, columns, {0, block.group->rows});
        if (!ranges.empty())
          bytes += storage::FetchPlan(ranges, files_.files[block.file].size).memory_bytes;
      }
      most = std::max(most, bytes);
    }
    return most;
  }

  [[nodiscard]] int64_t encoded_bytes(int column, int64_t entry_bytes) const override {
    if (entry_bytes == 0) return 0;
    int64_t most = 0;
    for (const Block& block : blocks_) {
      const ParquetChunk* const chunk = chunk_of(block, column);
      if (chunk == nullptr) continue;
      // The footer has only the compressed size, which is seldom under four bytes for an entry.
      most = std::max(most, std::min<int64_t>(chunk->dictionary_bytes / 4, chunk->levels / 2));
    }
    return most * entry_bytes;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t index, int column) const override {
    return divide_up(value_bytes(blocks_[index], column), blocks_[index].group->rows);
  }

  [[nodiscard]] uint8_t value_width(int column) const override { return value_widths_[column]; }

  [[nodiscard]] bool may_have_gaps(int column) const override { return may_have_gaps_[column]; }

  [[nodiscard]] bool typeless(int column) const override {
    return table_->typeless(column) && !manifest_.schema[column].ragged();
  }

  [[nodiscard]] std::string identity() const override {
    Fingerprint identity =
        Fingerprint().add(files_.identity()).add(manifest_.fingerprint).add(log_hash_);
    if (nested_) identity.add("nested");
    return identity.hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const int64_t index = manifest_.block_of(id);
    const Block& block = blocks_[index];
    return fmt::format("row {} of '{}'", block.start_in_file + id - manifest_.block_starts[index],
                       files_.files[block.file].path);
  }

  [[nodiscard]] std::vector<BlockOrigin> origins() const {
    std::vector<BlockOrigin> all;
    all.reserve(blocks_.size());
    for (const Block& block : blocks_)
      all.push_back({files_.files[block.file].path, block.start_in_file});
    return all;
  }

  /// Whether the files hold the column, and not their folders' names.
  [[nodiscard]] bool is_stored(const std::string& name) const {
    return table_->in_files(static_cast<int>(field_index(manifest_.schema, name)));
  }

  [[nodiscard]] bool names_folders(const std::string& name) const {
    return std::ranges::count(partitions_.schema, name, &Field::name) > 0;
  }

 private:
  struct Block {
    size_t file;
    const ParquetRowGroup* group;
    int64_t start_in_file;
  };

  /// If no partition is left, the first file stays to give the schema.
  void drop_partitions(const Filters& filters) {
    const Schema& keys = partitions_.schema;
    Tests tests;
    size_t kept = 0;
    for (size_t file = 0; file < files_.files.size(); ++file) {
      const auto fails = [&](const Condition& condition) {
        const auto key = std::ranges::find(keys, condition.column, &Field::name);
        return key != keys.end() && !suits_only_the_files(condition, *key) &&
               !tests.of(condition, *key)
                    .passes_value(partitions_.values[file][key - keys.begin()]);
      };
      if (!may_keep(filters, fails)) continue;
      std::swap(files_.files[kept], files_.files[file]);
      std::swap(partitions_.values[kept++], partitions_.values[file]);
    }
    files_.files.resize(std::max<size_t>(kept, 1));
    partitions_.values.resize(files_.files.size());
  }

  /// The files may hold a partition's column too, with a type that its folders do not show.
  static bool suits_only_the_files(const Condition& condition, const Field& key) {
    return std::ranges::any_of(condition.values, [&](const Value& value) {
      if (std::holds_alternative<Time>(value)) return key.time_type.empty();
      return value.index() > 0 && std::holds_alternative<std::string>(value) != key.ragged();
    });
  }

  void measure_files(const Filters& filters) {
    Fingerprint fingerprint = files_.fingerprint();
    int64_t rows = 0;
    int64_t bytes = 0;
    for (const ParquetFooter& footer : *footers_) {
      for (const ParquetRowGroup& group : footer.row_groups) {
        fingerprint.add(group.rows);
        rows += group.rows;
      }
      bytes += footer.value_bytes;
    }
    for (const std::vector<Condition>& conditions : filters) {
      fingerprint.add("or");
      for (const Condition& condition : conditions) {
        fingerprint.add(condition.column).add(condition.comparison);
        for (const Value& value : condition.values) fingerprint.add(to_string(value));
      }
    }
    manifest_.row_bytes = divide_up(bytes, std::max<int64_t>(rows, 1));
    manifest_.fingerprint = fingerprint.hex();
  }

  /// Leaves out the row groups whose statistics show that no row passes.
  void index_blocks(const Filters& filters) {
    Tests tests;
    for (size_t file = 0; file < footers_->size(); ++file) {
      int64_t start = 0;
      for (const ParquetRowGroup& group : (*footers_)[file].row_groups) {
        const auto fails = [&](const Condition& condition) {
          const auto column = static_cast<int>(field_index(manifest_.schema, condition.column));
          const Field& field = manifest_.schema[column];
          const Predicate& test = tests.of(condition, field);
          const ParquetColumn* const stored = table_->stored(file, column);
          if (stored == nullptr) return !test.passes_value(table_->constant(file, column));
          const ParquetChunk& chunk = group.chunks[stored->leaf];
          return chunk.max_value < std::numeric_limits<int64_t>::max() &&
                 stored->field.time_type == field.time_type &&
                 !test.may_pass(static_cast<Exact>(chunk.min_value),
                                static_cast<Exact>(chunk.max_value));
        };
        if (may_keep(filters, fails)) {
          blocks_.push_back({file, &group, start});
          manifest_.block_starts.push_back(manifest_.rows() + group.rows);
        }
        start += group.rows;
      }
    }
  }

  void measure_columns() {
    for (int column = 0; column < std::ssize(manifest_.schema); ++column) {
      const Field& field = manifest_.schema[column];
      int64_t bytes = 0;
      uint8_t width = 1;
      bool gaps = field.ragged() || !field.shape.empty();
      for (const Block& block : blocks_) {
        const ParquetChunk* const chunk = chunk_of(block, column);
        if (field.ragged()) bytes += value_bytes(block, column);
        width = std::max<uint8_t>(width, chunk != nullptr ? chunk->value_width : 4);
        gaps = gaps || (chunk != nullptr ? chunk->may_have_nulls
                                         : table_->constant(block.file, column) == Value());
      }
      manifest_.cell_bytes.push_back(field.ragged()
                                         ? divide_up(bytes, std::max<int64_t>(manifest_.rows(), 1))
                                         : field.row_bytes());
      value_widths_.push_back(width);
      may_have_gaps_.push_back(gaps);
    }
  }

  [[nodiscard]] const ParquetChunk* chunk_of(const Block& block, int column) const {
    const ParquetColumn* const stored = table_->stored(block.file, column);
    return stored != nullptr ? &block.group->chunks[stored->leaf] : nullptr;
  }

  [[nodiscard]] int64_t value_bytes(const Block& block, int column) const {
    const Field& field = manifest_.schema[column];
    if (!field.ragged()) return block.group->rows * field.row_bytes();
    if (chunk_of(block, column) == nullptr) {
      const auto* text = std::get_if<std::string>(&table_->constant(block.file, column));
      return text != nullptr ? block.group->rows * std::ssize(*text) : 0;
    }
    int64_t bytes = 0;
    for (const ParquetColumn& part : table_->parts(block.file, column)) {
      const ParquetChunk& chunk = block.group->chunks[part.leaf];
      bytes += ragged_bytes(field, part, {block.group->rows, chunk.levels, chunk.value_bytes});
    }
    return bytes;
  }

  /// Returns a range of bytes for each leaf of `columns` that the file holds.
  [[nodiscard]] std::vector<storage::ReadRange> ranges_of(const Block& block,
                                                          std::span<const int> columns,
                                                          Range rows) const {
    std::vector<storage::ReadRange> ranges;
    for (const int column : columns) {
      for (const ParquetColumn& part : table_->parts(block.file, column)) {
        const ParquetChunk& chunk = block.group->chunks[part.leaf];
        const bool from_top = reads_from_the_top(part, chunk, block.group->rows);
        ranges.push_back(
            estimate_range(chunk, {from_top ? 0 : rows.begin, rows.end}, block.group->rows));
      }
    }
    return ranges;
  }

  /// Null for a chunk so small that going through its pages is no cost.
  std::shared_ptr<PageOffsetCache> marks_for(int64_t block, int leaf,
                                             const ParquetChunk& chunk) const {
    if (chunk.bytes.size() < (manifest_.remote ? 128 * kKiB : 2 * kMiB)) return nullptr;
    return marks_.with([&](auto& known) {
      std::shared_ptr<PageOffsetCache>& marks = known[{block, leaf}];
      if (!marks) marks = std::make_shared<PageOffsetCache>();
      return marks;
    });
  }

  std::shared_ptr<SharedPages> shared_pages_of(int64_t block) const {
    return shared_pages_.with([&](auto& open) {
      std::erase_if(open, [](const auto& entry) { return entry.second.expired(); });
      std::shared_ptr<SharedPages> pages = open[block].lock();
      if (!pages) open[block] = pages = std::make_shared<SharedPages>();
      return pages;
    });
  }

  storage::FileSet files_;
  Partitions partitions_;
  std::string log_hash_;
  bool nested_;
  std::shared_ptr<const std::vector<ParquetFooter>> footers_;
  std::optional<UnifiedSchema> table_;
  std::vector<Block> blocks_;
  std::vector<uint8_t> value_widths_;
  std::vector<bool> may_have_gaps_;
  LockedCache<std::map<std::pair<int64_t, int>, std::shared_ptr<PageOffsetCache>>> marks_;
  LockedCache<std::map<int64_t, std::weak_ptr<SharedPages>>> shared_pages_;
};

}  // namespace

storage::FileSet find_parquet_files(const std::vector<std::string>& paths,
                                    const StorageOptions& options) {
  return without_notes(storage::find_files(paths, options), paths,
                       [](std::string_view start) { return start.starts_with("PAR"); });
}

ParquetRows open_parquet(const storage::FileSet& files, const ParquetOptions& options,
                         storage::Indexes& indexes, const LakeTable* lake) {
  auto source = std::make_shared<ParquetSource>(files, options, /*by_folders=*/true, indexes, lake);
  bool tests_rows = false;
  // A folder that is named for a column of the files may disagree with that column.
  bool misled = false;
  for (const Condition& condition : options.filters | std::views::join) {
    if (!source->is_stored(condition.column)) continue;
    tests_rows = true;
    misled = misled || source->names_folders(condition.column);
  }
  if (misled)
    source = std::make_shared<ParquetSource>(files, options, /*by_folders=*/false, indexes, lake);
  return {source, tests_rows, source->origins()};
}

}  // namespace headrace::formats
