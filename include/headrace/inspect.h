#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/loader_options.h"

namespace headrace {

enum class Format : uint8_t {
  kParquet,
  kImages,
  kMds,
  kWebDataset,
  kIdx,
  kArrow,
  kCsv,
  kJson,
  kText,
  kFiles
};

/// "parquet", "images", "mds", "webdataset", "idx", "arrow", "csv", "json", "text" or "files".
std::string_view name_of(Format format);

std::vector<std::string_view> format_names();

/// The inverse of `name_of`. Throws ArgumentError.
Format parse_format(std::string_view name);

/// What a file, folder, glob or brace pattern holds, by its files' names and first bytes.
Format detect_format(const std::string& path, const StorageOptions& storage = {});

/// Returns "delta" or "iceberg" if `path` is the top folder of such a table, or Iceberg's metadata
/// file. Only the Python package reads their logs.
std::optional<std::string_view> detect_lake_format(const std::string& path,
                                                   const StorageOptions& storage = {});

/// Calls the format's reader with its default options.
Dataset read_as(Format format, const std::string& path);

/// One way for a loader to get its rows.
struct MemoryNeed {
  std::string strategy;       ///< As in `LoaderStats`.
  int64_t memory_bytes = 0;   ///< The least budget, with one thread and one batch made ahead.
  int64_t scratch_bytes = 0;  ///< For each epoch that is on disk at a time.
};

/// The ways that one rank has under these options, the preferred one first. It reads no rows, so
/// the sizes of ragged columns are estimates.
std::vector<MemoryNeed> memory_needs(const Dataset& dataset, LoaderOptions options);

struct BadRow {
  int64_t id = 0;
  int64_t rows = 1;  ///< More if a file's damage keeps the rest of a block from being read.
  std::string reason;
};

struct VerifyResult {
  int64_t bad_rows = 0;
  std::vector<BadRow> first;  ///< By id.
};

using Verdict = VerifyResult;

/// Reads and transforms every row, and lists up to `max_listed` bad ones. I/O errors are thrown.
VerifyResult verify(const Dataset& dataset, int64_t max_listed);

}  // namespace headrace
