#include "shuffle_bench/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "headrace/error.h"
#include "headrace/generate.h"
#include "stop_signal.h"

namespace headrace::cli {
namespace {

Dataset open_old_table(const std::string& folder, const ShuffleSettings& settings) {
  const std::string pattern = std::filesystem::path(folder) / "input_data_*.parquet.snappy";
  try {
    Dataset table = read_parquet({pattern});
    const Schema schema = table.schema();
    const Field key{.name = "key", .dtype = DType::kInt64};
    if (table.size() == 0 || std::ranges::find(schema, key) == schema.end()) {
      throw DataError(
          fmt::format("the table in '{}' needs rows and an int64 column 'key'", folder));
    }
    if (settings.num_rows_given && table.size() != settings.table.num_rows) {
      throw ArgumentError(fmt::format(
          "the table in '{}' has {} rows, not {}; leave out --num-rows or --use-old-data", folder,
          table.size(), settings.table.num_rows));
    }
    return table;
  } catch (const NotFoundError& error) {
    throw NotFoundError(
        fmt::format("{}; leave out --use-old-data to generate a table", error.what()));
  }
}

}  // namespace

DataFolder::DataFolder(const ShuffleSettings& settings)
    : path_(settings.data_dir), temporary_(path_.empty()) {
  if (!temporary_) return;
  const std::filesystem::path parent = std::filesystem::temp_directory_path();
  path_ = parent / "headrace-shuffle-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw IoError(fmt::format("cannot make a folder in '{}': {}; pass --data-dir", parent.string(),
                              std::strerror(errno)));
  }
}

DataFolder::~DataFolder() {
  std::error_code ignored;
  if (temporary_) std::filesystem::remove_all(path_, ignored);
}

Dataset prepare_table(const std::string& folder, const ShuffleSettings& settings) {
  if (settings.use_old_data) return open_old_table(folder, settings);
  if (settings.clear_old_data) {
    const int64_t removed = remove_generated_table(folder);
    std::cout << "Removed " << removed << " generated files\n";
  }
  const auto paths = generate_table(folder, settings.table);
  std::cout << "Wrote " << settings.table.num_rows << " rows in " << paths.size() << " files to "
            << folder << '\n';
  return read_parquet(paths);
}

KeyTally tally_of_all_keys(int64_t rows) {
  constexpr int64_t kKeysBetweenChecks = 1 << 20;
  KeyTally tally;
  for (int64_t key = 0; key < rows; ++key) {
    if (key % kKeysBetweenChecks == 0) check_stop_signal();
    tally.add(key);
  }
  return tally;
}

}  // namespace headrace::cli
