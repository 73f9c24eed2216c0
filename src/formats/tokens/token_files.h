#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <span>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "formats/tokens/token_layout.h"

namespace headrace::formats {

/// Consecutive tokens of one file.
struct TokenRun {
  size_t file = 0;  ///< Its place in `TokenFiles::layouts`.
  Range tokens;
};

/// The token files of a dataset. It maps a local file when that is first read, and keeps no file
/// open. Thread-safe.
class TokenFiles {
 public:
  TokenFiles(storage::FileSet files, std::optional<DType> dtype, storage::Indexes& indexes);

  [[nodiscard]] const storage::FileSet& set() const { return set_; }
  [[nodiscard]] const std::vector<TokenLayout>& layouts() const { return layouts_; }
  [[nodiscard]] const storage::FileInfo& info(size_t file) const {
    return set_.files[layouts_[file].file];
  }

  /// Returns the address of the run's first token, which stays valid. It is null if the file is
  /// remote, or if the process has mapped too many.
  [[nodiscard]] const std::byte* find(const TokenRun& run) const;

  /// Reads a run as it is stored, without a mapping.
  [[nodiscard]] Buffer load(const TokenRun& run, const BufferPool& pool) const;

  /// Writes the tokens of the runs to `out` as int64, one run after another.
  void widen(std::span<const TokenRun> runs, std::byte* out, const BufferPool& pool) const;

 private:
  struct Mapping {
    std::once_flag made;
    Buffer bytes;
    std::shared_ptr<void> slot;  ///< Counts it against the limit of the process.
    std::atomic<std::chrono::steady_clock::time_point> next_check;
  };

  void check_unchanged(size_t file) const;

  storage::FileSet set_;
  std::vector<TokenLayout> layouts_;
  mutable std::vector<Mapping> mappings_;  ///< Empty for remote files.
};

}  // namespace headrace::formats
