#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Data to test and measure with. The same options give the same files, whatever `threads` is. A
// folder may be in s3:// or gs://, which is reached as the environment says.
namespace headrace {

struct SyntheticTable {
  int64_t num_rows = 8'000'000;
  int64_t num_files = 8;
  int64_t num_row_groups_per_file = 5;
  /// How far a row group's rows may differ from its file's mean, as a share of it: 0 to 1.
  double max_row_group_skew = 0;
  uint64_t seed = 0;
  int threads = 0;  ///< 0 for one per usable CPU.
};

/// Writes a table like a click log as `input_data_<i>.parquet.snappy`, and returns those paths. Its
/// columns are `key` (the row's number), 19 categorical features and `labels`. A value depends on
/// the seed and its row alone, and memory does not grow with the rows.
///
/// Replaces a table that was generated in `folder` before. Throws IoError, with nothing changed, if
/// another file has a name that it needs.
std::vector<std::string> generate_table(const std::string& folder, const SyntheticTable& table);

/// Removes the files that `generate_table` wrote in `folder`, which it knows by their names and a
/// mark in their footers, and returns how many there were. The folder need not exist.
int64_t remove_generated_table(const std::string& folder);

struct SyntheticPhotos {
  int64_t num_photos = 1000;
  int num_classes = 10;
  int longer_side_pixels = 500;
  uint64_t seed = 0;
  int threads = 0;  ///< 0 for one per usable CPU.
};

/// Writes JPEG files that cost about as much to decode as photos, in a folder for each class.
/// Throws IoError if `folder` already holds a file.
void generate_photos(const std::string& folder, const SyntheticPhotos& photos);

}  // namespace headrace
