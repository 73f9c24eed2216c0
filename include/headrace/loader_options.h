#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headrace/adapter/shuffle_host.h"
#include "headrace/buffer.h"
#include "headrace/cursor.h"
#include "headrace/fields.h"
#include "headrace/stage.h"

namespace headrace {

enum class OnError : uint8_t {
  kRaise,
  kSkip,  ///< A bad row leaves a hole in its batch. I/O errors are never skipped.
};

/// What a loader does if a step's rows do not divide evenly into slices.
enum class Uneven : uint8_t {
  kKeep,
  kPad,  ///< A shorter slice gets copies of a row, which `Batch::added_rows` counts.
};

/// Returns a buffer of at least so many bytes, such as one in pinned memory, aligned to 64 bytes.
/// It is called only within `next` and `peek`, on their caller's thread, and they pass on what it
/// throws. Any thread may drop the buffer. The loader never reuses one, so the allocator alone
/// decides when the memory is free again.
using ColumnAllocator = std::function<Buffer(int64_t bytes)>;

struct LoaderOptions {
  // These decide which rows a step holds.

  /// Rows per slice, rows over all slices, or a ramp of the latter: exactly one is needed. The
  /// global batch that `batch_size` implies is frozen at the first step, and a restored cursor's
  /// replaces it.
  std::optional<int64_t> batch_size;
  std::optional<int64_t> global_batch_size;
  std::vector<RampStage> ramp;  ///< Its positions start at 0, and count on across epochs.
  Shuffle shuffle = Shuffle::kNone;
  uint64_t seed = 0;
  bool drop_last = false;
  std::optional<int64_t> lanes;  ///< 16 for a window shuffle, else 1.
  /// The rows in each lane's window. By default about 8 MiB of stored rows.
  std::optional<int64_t> window_rows;
  /// A column of lists, texts or lengths. A step then has rows of like length.
  std::optional<std::string> group_by_length;

  // These decide which part of a step is this loader's. By default torchrun's, else Slurm's.

  std::optional<int64_t> rank;
  std::optional<int64_t> world_size;
  Uneven uneven = Uneven::kKeep;

  // These change speed and resources, never rows.

  std::optional<int64_t> threads;   ///< By default this rank's share of the usable CPUs.
  std::optional<int64_t> prefetch;  ///< Batches made ahead. By default about 16 MiB, at least 2.
  std::optional<int64_t> memory_bytes;  ///< By default half of the host's.
  /// The folder for a global shuffle on disk. By default the host cache's.
  std::optional<std::string> scratch;
  /// Setting it puts a global shuffle on disk, even if the rows fit in memory.
  std::optional<int64_t> buckets;
  /// How many epochs a shuffle on disk prepares early. By default 1, if scratch has room.
  std::optional<int64_t> epochs_ahead;
  /// The number of epochs, if known. Nothing is prepared past the last.
  std::optional<int64_t> epochs;

  /// Keeps rows that fit the budget in the host cache under any shuffle, and not only under a
  /// global one, so that the host's jobs read them once.
  bool keep_rows = false;

  /// Stores columns of shape [3, height, width] in PyTorch's channels-last memory format.
  bool channels_last = false;

  ShuffleHosts hosts;  ///< A job on a cluster sets them.

  OnError on_error = OnError::kRaise;
  int64_t max_errors = 100;  ///< The maximum number of rows to skip in one epoch.

  /// Stands for the place in the program that makes the loader. Loaders from different places are
  /// never taken for a loop that makes one anew for each epoch.
  std::string call_site;

  /// Called on the loader's threads after each task.
  std::function<void(const StageEvent&)> observer;

  /// Provides the memory in which array columns are made. The budget counts each buffer as the next
  /// power of two, as caching allocators round so. A loader whose budget is too small for that does
  /// without the allocator.
  ColumnAllocator allocator;

  /// So many consecutive ranks get the same slice of each step, as tensor parallelism needs. It
  /// must divide the world size, except that the option `world_size = 1` always gives whole steps.
  int64_t ranks_per_slice = 1;
};
HEADRACE_FIELDS(LoaderOptions, batch_size, global_batch_size, ramp, shuffle, seed, drop_last, lanes,
                window_rows, group_by_length, rank, world_size, uneven, threads, prefetch,
                memory_bytes, scratch, buckets, epochs_ahead, epochs, keep_rows, channels_last,
                hosts, on_error, max_errors, call_site, observer, allocator, ranks_per_slice)

}  // namespace headrace
