#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/arithmetic.h"
#include "headrace/buffer.h"
#include "storage/listing/file_set.h"

// An index is the result of a pass over a dataset's files that is needed before the first row can
// be read: Parquet footers, the places of tar members, or the rows that a filter keeps.
namespace headrace::storage {

/// A pass over fewer local bytes than this is too quick to be worth an entry in the host cache.
inline constexpr int64_t kMinCachedPassBytes = 32 * kMiB;

/// A reader's index that is larger than this does not travel with its plan.
inline constexpr int64_t kMaxCarriedIndexBytes = 64 * kMiB;

/// The indexes that travel with a plan, so that other processes need not make them again. An
/// index's name is a hash of all that it depends on, so one that is out of date is never found.
struct Indexes {
  /// Those that came with the plan, while it is being opened again.
  std::shared_ptr<const std::map<std::string, Buffer>> received;

  /// Those that will go with it. A function gives an empty buffer if its index is too large.
  std::map<std::string, std::function<Buffer()>> carried;

  [[nodiscard]] std::optional<Buffer> find(const std::string& name) const;
};

/// Returns the index for `key` from the host cache. If it is missing, one process calls `build`
/// while the others wait. A cache that cannot be used only costs time.
Buffer cached_index(const std::string& key, const std::string& description,
                    const std::function<Buffer()>& build);

/// Returns the index of `files` that is named `key`: from the plan, from the host cache or from
/// `build`. Local files of under `quick_bytes` get no entry in the cache. The index then travels
/// with the plan, unless it is large.
Buffer index_of_files(const FileSet& files, const std::string& key, Indexes& indexes,
                      int64_t quick_bytes, const std::function<Buffer()>& build);

}  // namespace headrace::storage
