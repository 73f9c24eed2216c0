#include "formats/parquet.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "core/field_lookup.h"
#include "core/host.h"
#include "core/parallel_for.h"
#include "core/progress.h"
#include "formats/parquet_column_reader.h"
#include "formats/parquet_footer.h"
#include "formats/parquet_stretch.h"
#include "storage/prefetched_file.h"

namespace headrace {
namespace {

/// For work that mostly waits for a network.
constexpr int kRemoteThreads = 64;

class ParquetScanner : public Scanner {
 public:
  void next(int64_t rows, std::span<Column> out) override {
    if (std::exchange(seek_together_, false)) {
      parallel_for(std::ssize(readers), kRemoteThreads,
                   [&](int64_t i, int /*worker*/) { readers[i]->seek(); });
    }
    for (size_t i = 0; i < readers.size(); ++i) readers[i]->read(rows, out[i]);
  }

  /// For a remote row group that is entered in the middle, where each column must follow a chain
  /// of page headers, a round trip each.
  void seek_together() { seek_together_ = true; }

  std::vector<std::unique_ptr<ParquetColumnReader>> readers;

 private:
  bool seek_together_ = false;
};

Schema schema_of(const ParquetFooter& footer) {
  Schema schema;
  for (const ParquetColumn& column : *footer.columns) schema.push_back(column.field);
  return schema;
}

class ParquetSource : public Source {
 public:
  ParquetSource(FileSet files, const std::optional<std::vector<std::string>>& columns)
      : files_(std::move(files)) {
    read_footers();
    // Writers leave empty files with a made-up schema, or none.
    const auto first = std::ranges::find_if(
        footers_, [](const ParquetFooter& footer) { return !footer.row_groups.empty(); });
    first_file_ = first == footers_.end() ? 0 : first - footers_.begin();
    choose_columns(columns);
    index_blocks();
    manifest_.title = files_.title();
    manifest_.remote = files_.file_system->remote();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    const int64_t index = manifest_.block_of(ids.begin);
    const Range whole = manifest_.block_ids(index);
    const Block& block = blocks_[index];
    const ParquetFooter& footer = footers_[block.file];
    const Range rows{ids.begin - whole.begin, ids.end - whole.begin};
    std::vector<std::shared_ptr<const File>> files(columns.size(), files_.open(block.file));
    auto scanner = std::make_unique<ParquetScanner>();
    if (manifest_.remote && !columns.empty()) {
      const std::vector<Stretch> stretches = stretches_of(block, columns, rows);
      files = prefetch(files.front(), files_.files[block.file].size, stretches, pool);
      const auto hops = [](const Stretch& one) { return one.wanted.begin > one.bytes.begin; };
      if (std::ranges::any_of(stretches, hops)) scanner->seek_together();
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      const int place = places_.at(footer.columns.get())[columns[i]];
      const ParquetChunk& chunk = block.group->chunks[place];
      scanner->readers.push_back(ParquetColumnReader::open(
          {.file = files[i],
           .path = files_.files[block.file].path,
           .column = (*footer.columns)[place],
           .chunk = chunk,
           .always_compressed = footer.always_compressed,
           .group_rows = whole.size(),
           .group_start = block.start_in_file,
           .first_row = rows.begin,
           .marks = ids == whole ? nullptr : marks_for(index, columns[i], chunk),
           .pool = pool}));
    }
    return scanner;
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    int64_t most = 0;
    for (const Block& block : blocks_) {
      const std::vector<int>& places = places_.at(footers_[block.file].columns.get());
      int64_t bytes = 0;
      int64_t in_passing = 0;  // Dictionaries as stored: one at a time, or all when remote.
      for (const int column : columns) {
        const ParquetChunk& chunk = block.group->chunks[places[column]];
        bytes += chunk.reader_bytes;
        in_passing = manifest_.remote ? in_passing + chunk.dictionary_bytes
                                      : std::max<int64_t>(in_passing, chunk.dictionary_bytes);
      }
      bytes += in_passing;
      if (manifest_.remote) {
        const std::vector<Stretch> stretches = stretches_of(block, columns, {0, block.group->rows});
        bytes += FetchPlan(stretches, files_.files[block.file].size).memory_bytes;
      }
      most = std::max(most, bytes);
    }
    return most;
  }

  [[nodiscard]] int64_t cell_bytes(int64_t index, int column) const override {
    const Block& block = blocks_[index];
    const int place = places_.at(footers_[block.file].columns.get())[column];
    return divide_up(block.group->chunks[place].value_bytes, block.group->rows);
  }

  [[nodiscard]] uint8_t value_width(int column) const override { return value_widths_[column]; }

  [[nodiscard]] std::string identity() const override { return files_.identity(); }

  [[nodiscard]] std::string locate(int64_t id) const override {
    const int64_t index = manifest_.block_of(id);
    const Block& block = blocks_[index];
    return fmt::format("row {} of '{}'", block.start_in_file + id - manifest_.block_starts[index],
                       files_.files[block.file].path);
  }

 private:
  struct Block {
    size_t file;
    const ParquetRowGroup* group;
    int64_t start_in_file;
  };

  void read_footers() {
    footers_.resize(files_.files.size());
    Progress progress("reading Parquet footers", std::ssize(footers_), "files");
    std::mutex mutex;
    std::shared_ptr<const std::vector<ParquetColumn>> latest;
    const int threads = files_.file_system->remote() ? kRemoteThreads : std::min(usable_cpus(), 16);
    parallel_for(std::ssize(footers_), threads, [&](int64_t i, int /*worker*/) {
      footers_[i] = read_parquet_footer(*files_.open(i), files_.files[i]);
      progress.add(1);
      const std::scoped_lock lock(mutex);
      if (latest && *latest == *footers_[i].columns) footers_[i].columns = latest;
      latest = footers_[i].columns;
    });
  }

  void choose_columns(const std::optional<std::vector<std::string>>& names) {
    const Schema all = schema_of(footers_[first_file_]);
    if (!names) {
      manifest_.schema = all;
      return;
    }
    std::set<std::string> seen;
    for (const std::string& name : *names) {
      if (!seen.insert(name).second) fail<ArgumentError>("columns names '{}' twice", name);
      manifest_.schema.push_back(all[field_index(all, name)]);
    }
  }

  /// Where the dataset's columns are among those of one file.
  [[nodiscard]] std::vector<int> match_columns(size_t file) const {
    const std::vector<ParquetColumn>& stored = *footers_[file].columns;
    const std::string& path = files_.files[file].path;
    const std::string& first = files_.files[first_file_].path;
    std::unordered_multimap<std::string_view, int> by_name;
    for (size_t i = 0; i < stored.size(); ++i) by_name.emplace(stored[i].field.name, i);
    std::vector<int> places;
    for (const Field& field : manifest_.schema) {
      if (field.kind == Kind::kUnsupported) {
        places.push_back(-1);
        continue;
      }
      const auto found = by_name.find(field.name);
      constexpr std::string_view kRemedy = "leave it out with columns=[...], or rewrite the file";
      if (found == by_name.end()) {
        fail<DataError>("'{}' lacks the column '{}', which '{}' has; {}", path, field.name, first,
                        kRemedy);
      }
      if (by_name.count(field.name) > 1) {
        fail<DataError>("'{}' has the column '{}' twice; {}", path, field.name, kRemedy);
      }
      if (const Field& other = stored[found->second].field; other != field) {
        fail<DataError>("column '{}' is {} in '{}', but {} in '{}'; {}", field.name,
                        other.type_name(), path, field.type_name(), first, kRemedy);
      }
      places.push_back(found->second);
    }
    return places;
  }

  void index_blocks() {
    Fingerprint fingerprint = files_.fingerprint();
    std::vector<int64_t> column_bytes(manifest_.schema.size());
    value_widths_.assign(manifest_.schema.size(), 1);
    int64_t all_bytes = 0;
    for (size_t file = 0; file < footers_.size(); ++file) {
      const ParquetFooter& footer = footers_[file];
      if (footer.row_groups.empty()) continue;
      std::vector<int>& places = places_[footer.columns.get()];
      if (places.empty()) places = match_columns(file);
      int64_t start = 0;
      for (const ParquetRowGroup& group : footer.row_groups) {
        blocks_.push_back({file, &group, start});
        start += group.rows;
        manifest_.block_starts.push_back(manifest_.rows() + group.rows);
        fingerprint.add(group.rows);
        for (size_t i = 0; i < places.size(); ++i) {
          if (places[i] < 0) continue;
          const ParquetChunk& chunk = group.chunks[places[i]];
          column_bytes[i] += chunk.value_bytes;
          value_widths_[i] = std::max(value_widths_[i], chunk.value_width);
        }
      }
      all_bytes += footer.value_bytes;
    }
    const int64_t rows = std::max<int64_t>(manifest_.rows(), 1);
    for (size_t i = 0; i < column_bytes.size(); ++i) {
      const Field& field = manifest_.schema[i];
      manifest_.cell_bytes.push_back(field.ragged() ? divide_up(column_bytes[i], rows)
                                                    : field.row_bytes());
    }
    manifest_.row_bytes = divide_up(all_bytes, rows);
    manifest_.fingerprint = fingerprint.hex();
  }

  [[nodiscard]] std::vector<Stretch> stretches_of(const Block& block, std::span<const int> columns,
                                                  Range rows) const {
    const std::vector<int>& places = places_.at(footers_[block.file].columns.get());
    std::vector<Stretch> stretches;
    stretches.reserve(columns.size());
    for (const int column : columns) {
      stretches.push_back(stretch_of(block.group->chunks[places[column]], rows, block.group->rows));
    }
    return stretches;
  }

  /// Null for a chunk so small that going through its pages is no cost.
  std::shared_ptr<PageMarks> marks_for(int64_t block, int column, const ParquetChunk& chunk) const {
    if (chunk.bytes.size() < (manifest_.remote ? 128 * kKiB : 2 * kMiB)) return nullptr;
    const std::scoped_lock lock(marks_mutex_);
    std::shared_ptr<PageMarks>& marks = marks_[{block, column}];
    if (!marks) marks = make_page_marks();
    return marks;
  }

  FileSet files_;
  std::vector<ParquetFooter> footers_;
  size_t first_file_ = 0;
  std::vector<Block> blocks_;
  std::vector<uint8_t> value_widths_;
  std::map<const std::vector<ParquetColumn>*, std::vector<int>> places_;
  mutable std::mutex marks_mutex_;
  mutable std::map<std::pair<int64_t, int>, std::shared_ptr<PageMarks>> marks_;
};

}  // namespace

std::shared_ptr<const Source> open_parquet(FileSet files,
                                           const std::optional<std::vector<std::string>>& columns) {
  return std::make_shared<ParquetSource>(std::move(files), columns);
}

}  // namespace headrace
