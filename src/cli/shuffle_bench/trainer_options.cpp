#include "shuffle_bench/trainer_options.h"

#include <algorithm>

namespace headrace::cli {
namespace {

constexpr int64_t kMiB = 1 << 20;

int64_t row_bytes_of(const Dataset& table) {
  constexpr int64_t kRaggedGuess = 64;
  int64_t bytes = 0;
  for (const Field& field : table.schema()) {
    bytes += field.ragged() ? kRaggedGuess : field.row_bytes();
  }
  return bytes;
}

/// Small buckets are placed quickest, but many of them make the scatter's writes small.
int64_t default_buckets(int64_t table_bytes, int64_t memory_bytes) {
  const int64_t bucket_bytes = std::min(std::max(8 * kMiB, table_bytes / 256), memory_bytes / 8);
  return 1 + (table_bytes / std::max<int64_t>(bucket_bytes, 1));
}

}  // namespace

LoaderOptions trainer_options(const Dataset& table, const ShuffleSettings& settings) {
  const int64_t row_bytes = row_bytes_of(table);
  const int64_t trainer_bytes = settings.memory_bytes() / settings.num_trainers;
  // A loader leaves an epoch when it has prefetched its last block. That must be near the epoch's
  // end, or it would begin a shuffle early, and drop buckets that the others have yet to open.
  constexpr int64_t kMinSteps = 16;
  constexpr int64_t kPrefetch = 2;
  const int64_t block_rows = std::min(std::min(4 * kMiB, trainer_bytes / 32) / row_bytes,
                                      table.size() / settings.num_trainers / kMinSteps);

  LoaderOptions options;
  options.batch_size = std::max<int64_t>(block_rows, 1);
  options.shuffle = Shuffle::kGlobal;
  options.seed = settings.table.seed;
  options.world_size = settings.num_trainers;
  options.prefetch = kPrefetch;
  options.memory_bytes = trainer_bytes;
  if (!settings.scratch.empty()) options.scratch = settings.scratch;
  options.buckets = std::min(table.size(), settings.num_reducers.value_or(default_buckets(
                                               table.size() * row_bytes, settings.memory_bytes())));
  options.epochs_ahead = std::min(settings.max_concurrent_epochs, settings.num_epochs) - 1;
  options.epochs = settings.num_epochs;
  return options;
}

}  // namespace headrace::cli
