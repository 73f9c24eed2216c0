#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "headrace/fields.h"
#include "headrace/metrics.h"
#include "train/run_state.h"

namespace headrace::train {

struct StoredFile {
  int64_t size = 0;
  std::string checksum;

  bool operator==(const StoredFile&) const = default;
};
HEADRACE_FIELDS(StoredFile, size, checksum)

/// A checkpoint's manifest. The checkpoint exists once that is written, after its files.
struct Checkpoint {
  static constexpr int kVersion = 1;
  static constexpr std::string_view kManifest = "headrace-manifest.json";
  static constexpr std::string_view kAttachedFile = "state.pt";

  std::string name;       ///< The name of its folder. Later checkpoints sort later.
  bool attached = false;  ///< Whether it holds `kAttachedFile`, rather than the user's own files.
  RunState state;
  Metrics metrics;                          ///< The metrics of the report that asked for it.
  std::map<std::string, StoredFile> files;  ///< By path within the folder.
  bool lacks_frozen = false;  ///< Whether `kAttachedFile` leaves out the frozen buffers.
  /// False if it only keeps the weights of a report, from a place to which the function is not sure
  /// to come back.
  bool resumable = true;

  [[nodiscard]] std::string to_json() const;

  /// Throws DataError if it is damaged, and StateError if it is from a later release.
  static Checkpoint from_json(std::string name, std::string_view text);
};
HEADRACE_FIELDS(Checkpoint, name, attached, state, metrics, files, lacks_frozen, resumable)

}  // namespace headrace::train
