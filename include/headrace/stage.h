#pragma once

#include <cstdint>

#include "headrace/fields.h"

namespace headrace {

/// The kinds of work that a loader's threads do.
enum class Stage : uint8_t {
  kRead,       ///< Reading and decoding files ahead of a shuffle.
  kScatter,    ///< Sending rows to their buckets on the scratch disk.
  kPlace,      ///< Loading one bucket, and putting its rows in order.
  kGather,     ///< Collecting a batch's rows, with any wait for the stages above.
  kTransform,  ///< Decoding images, and other transforms that run for each batch.
};

inline constexpr int kStages = 5;

/// One finished task.
struct StageEvent {
  Stage stage;
  int64_t epoch;
  double seconds;
};
HEADRACE_FIELDS(StageEvent, stage, epoch, seconds)

}  // namespace headrace
