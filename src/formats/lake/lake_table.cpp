#include "formats/lake/lake_table.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/column/cells.h"
#include "core/column/field_lookup.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "formats/views/bitmap.h"
#include "storage/memory/file_system.h"

namespace headrace::formats {
namespace {

using LoggedFiles = std::unordered_map<std::string_view, const LoggedFile*>;

LakeTable lake_table_of(const TableLog& log, const LoggedFiles& logged,
                        const storage::FileSet& files, bool nested) {
  LakeTable table{.schema = {empty_file_of(log), log.fields, nested}};
  Partitions& partitions = table.partitions;
  Fingerprint hash;
  hash.add(table.schema.hash());
  Schema fields;
  for (const ParquetColumn& column : table.schema.columns()) fields.push_back(column.field);
  for (const LoggedColumn& column : log.columns) {
    partitions.schema.push_back(fields[field_index(fields, column.name)]);
    partitions.partial.push_back(column.files_first);
    hash.add(column.name).add(static_cast<int64_t>(column.files_first));
  }
  for (const storage::FileInfo& file : files.files) {
    std::vector<Value>& values = partitions.values.emplace_back(log.columns.size());
    for (size_t i = 0; i < values.size() && !logged.empty(); ++i) {
      values[i] = partition_value(logged.at(file.path)->values.at(i), partitions.schema[i]);
      hash.add(to_string(values[i]));
    }
  }
  table.hash = hash.hex();
  return table;
}

/// Clears the bits of those `ids` that are deleted. They stand for a file's rows from `first_row`
/// on.
void clear_deleted_rows(std::string_view deleted, int64_t first_row, Range ids,
                        std::span<uint64_t> live) {
  const int64_t end_byte = std::min(std::ssize(deleted), divide_up(first_row + ids.size(), 8));
  for (int64_t byte = first_row / 8; byte < end_byte; ++byte) {
    for (unsigned bits = static_cast<uint8_t>(deleted[byte]); bits != 0; bits &= bits - 1) {
      const int64_t id = ids.begin + (8 * byte) + std::countr_zero(bits) - first_row;
      if (id >= ids.begin && id < ids.end) live[id / 64] &= ~(uint64_t{1} << (id % 64));
    }
  }
}

Buffer live_rows_of(const ParquetRows& rows, const LoggedFiles& logged) {
  const auto has_deletes = [&](const BlockOrigin& origin) {
    return !logged.at(origin.path)->deleted.empty();
  };
  if (std::ranges::none_of(rows.origins, has_deletes)) return {};
  const Manifest& manifest = rows.source->manifest();
  Buffer bitmap = allocate_buffer(bitmap_bytes(manifest.rows()));
  const std::span<uint64_t> live = bitmap.as<uint64_t>();
  std::ranges::fill(live, ~uint64_t{0});
  live.back() = (uint64_t{1} << (manifest.rows() % 64)) - 1;
  for (int64_t block = 0; block < manifest.blocks(); ++block) {
    const BlockOrigin& origin = rows.origins[block];
    clear_deleted_rows(logged.at(origin.path)->deleted, origin.first_row, manifest.block_ids(block),
                       live);
  }
  return bitmap;
}

}  // namespace

storage::FileSet find_logged_files(const TableLog& log, const StorageOptions& options) {
  std::vector<std::string> paths;
  paths.reserve(log.files.size());
  for (const LoggedFile& file : log.files) paths.push_back(file.path);
  std::ranges::sort(paths);
  if (const auto twice = std::ranges::adjacent_find(paths); twice != paths.end())
    fail<DataError>("{} lists '{}' twice; repair the table, or read an earlier version", log.title,
                    *twice);
  const auto system = storage::file_system_for_all(paths, options);
  std::vector<storage::FileInfo> files;
  for (const std::optional<storage::FileInfo>& file : storage::stat_files(*system, paths)) {
    if (!file || file->folder) {
      fail<NotFoundError>(
          "{} needs '{}', which does not exist. If old files were cleaned up, read a later version",
          log.title, paths[files.size()]);
    }
    files.push_back(*file);
  }
  return {system, std::move(files)};
}

storage::FileSet empty_file_of(const TableLog& log) {
  const Buffer bytes = allocate_buffer(std::ssize(log.empty_file));
  std::ranges::copy(cell_of(log.empty_file), bytes.data());
  return storage::memory_file_set(bytes, "empty table");
}

LakeRows open_lake_table(const TableLog& log, const storage::FileSet& files,
                         const ParquetOptions& options, storage::Indexes& indexes) {
  LoggedFiles logged;
  for (const LoggedFile& file : log.files) logged.emplace(file.path, &file);
  const LakeTable table = lake_table_of(log, logged, files, options.nested);
  LakeRows opened{.rows = open_parquet(files, options, indexes, &table), .hash = table.hash};
  opened.live = live_rows_of(opened.rows, logged);
  return opened;
}

}  // namespace headrace::formats
