#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/fields.h"
#include "headrace/metrics.h"
#include "headrace/state_buffer.h"
#include "train/run_state.h"

namespace headrace::train {

struct StoredFile {
  int64_t size = 0;
  std::string checksum;

  bool operator==(const StoredFile&) const = default;
};
HEADRACE_FIELDS(StoredFile, size, checksum)

/// Where a buffer of a sharded state lies in a checkpoint's files.
struct StoredEntry {
  BufferInfo info;
  std::string file;
  int64_t start = 0;
  int64_t length = 0;
};
HEADRACE_FIELDS(StoredEntry, info, file, start, length)

/// What one worker writes of a sharded checkpoint.
struct ShardPart {
  int64_t shard = 0;
  bool leads = false;  ///< Whether it also has what all shards have in common.
  std::vector<StoredEntry> entries;
};
HEADRACE_FIELDS(ShardPart, shard, leads, entries)

/// A checkpoint's manifest. The checkpoint exists once that is written, after its files.
struct Checkpoint {
  /// Only a sharded checkpoint has version 2, so earlier releases still read the others.
  static constexpr int kVersion = 2;
  static constexpr std::string_view kManifest = "headrace-manifest.json";
  static constexpr std::string_view kAttachedFile = "state.pt";
  static constexpr std::string_view kMetadataFile = ".metadata";

  std::string name;       ///< The name of its folder. Later checkpoints sort later.
  bool attached = false;  ///< Whether it holds `kAttachedFile`, rather than the user's own files.
  RunState state;
  Metrics metrics;                          ///< The metrics of the report that asked for it.
  std::map<std::string, StoredFile> files;  ///< By path within the folder.
  bool lacks_frozen = false;  ///< Whether `kAttachedFile` leaves out the frozen buffers.
  /// False if it only keeps the weights of a report, from a place to which the function is not sure
  /// to come back.
  bool resumable = true;
  /// If this is above 0, the attached state is in the files of so many shards, and in
  /// `kMetadataFile`.
  int64_t shards = 0;
  std::optional<ShardPart> part;  ///< It is set only on the way from a worker to the driver.

  [[nodiscard]] std::string to_json() const;

  /// Throws DataError if it is damaged, and StateError if it is from a later release.
  static Checkpoint from_json(std::string name, std::string_view text);
};
HEADRACE_FIELDS(Checkpoint, name, attached, state, metrics, files, lacks_frozen, resumable, shards,
                part)

}  // namespace headrace::train
