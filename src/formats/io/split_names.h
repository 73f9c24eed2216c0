#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

inline constexpr auto kTrainingWords = std::to_array<std::string_view>({"train", "training"});
inline constexpr auto kHeldOutWords = std::to_array<std::string_view>(
    {"val", "valid", "validation", "test", "testing", "dev", "eval"});

/// Warns if one folder or glob among the absolute `paths` gives both training files and held-out
/// files, as their names show. A path that names a split in its wildcard part is taken as meant.
/// With `has_partitions`, so is a folder such as "split=val", whose column tells the rows apart.
void warn_of_joined_splits(const storage::FileSet& files, const std::vector<std::string>& paths,
                           bool has_partitions);

}  // namespace headrace::formats
