#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "headrace/batch.h"

namespace headrace::formats {

/// The distinct values of part of a column that has one value in each row. Thread-safe.
class Dictionary {
 public:
  virtual ~Dictionary() = default;

  /// The number of entries. The last one is a null.
  [[nodiscard]] virtual int64_t size() const = 0;

  /// Writes the entries at `indices` to the first rows of `out`, as `Scanner::next` would have.
  virtual void decode(std::span<const uint32_t> indices, Column& out,
                      const BufferPool& pool) const = 0;

  /// One number that was computed from each entry.
  struct Results {
    Buffer values;  ///< Empty if they could not be computed.

    /// Not zero for an entry whose result is a gap or a bad row. Empty if there is none.
    std::vector<uint8_t> unusable;
  };

  /// Calls `compute` once for each `name`, however many scanners share the dictionary.
  template <typename Compute>
  const Results& results(const std::string& name, const Compute& compute) const {
    const std::scoped_lock lock(mutex_);
    const auto found = results_.find(name);
    return (found != results_.end() ? found : results_.emplace(name, compute()).first)->second;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, Results> results_;
};

/// Some rows of a column, as indices into a dictionary.
struct DictionaryColumn {
  bool wanted = false;  ///< Whether the scanner's caller can use this form.

  std::shared_ptr<const Dictionary> dictionary;  ///< Null unless the scanner gave this form.
  Buffer indices;                                ///< A uint32 for each row.
};

}  // namespace headrace::formats
