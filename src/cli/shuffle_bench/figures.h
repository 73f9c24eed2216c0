#pragma once

#include <cstdint>
#include <vector>

#include "headrace/stage.h"
#include "shuffle_bench/key_tally.h"
#include "shuffle_bench/spread.h"

// What a trial measures. Durations are in seconds.
namespace headrace::cli {

struct Delivery {
  KeyTally keys;
  Spread consume;          ///< The time to count one block.
  Spread time_to_consume;  ///< From the epoch's start to a block's arrival.

  void add(const Delivery& other) {
    keys.add(other.keys);
    consume.add(other.consume);
    time_to_consume.add(other.time_to_consume);
  }
};

/// The loaders' tasks, and samples of what they hold.
struct Work {
  Spread read;
  Spread map;
  Spread reduce;
  Spread memory_bytes;
  Spread scratch_bytes;

  void add(Stage stage, double seconds) {
    if (stage == Stage::kRead) read.add(seconds);
    if (stage == Stage::kScatter) map.add(seconds);
    if (stage == Stage::kPlace) reduce.add(seconds);
  }

  void add(const Work& other) {
    read.add(other.read);
    map.add(other.map);
    reduce.add(other.reduce);
    memory_bytes.add(other.memory_bytes);
    scratch_bytes.add(other.scratch_bytes);
  }
};

struct ConsumerFigures {
  double seconds = 0;  ///< From the epoch's start until its last block was counted.
  Delivery delivery;

  /// Both times are from the epoch's start.
  void add_block(const KeyTally& keys, double arrived, double counted) {
    seconds = counted;
    delivery.keys.add(keys);
    delivery.time_to_consume.add(arrived);
    delivery.consume.add(counted - arrived);
  }
};

struct EpochFigures {
  double seconds = 0;
  Work work;
  Delivery delivery;
  std::vector<ConsumerFigures> consumers;
};

struct TrialFigures {
  TrialFigures() = default;
  TrialFigures(int64_t epoch_count, int64_t trainers)
      : epochs(epoch_count, {.consumers = std::vector<ConsumerFigures>(trainers)}) {}

  /// Adds up its consumers. Throws DataError if they were given other keys than `expected`.
  void end_epoch(int64_t index, const KeyTally& expected);

  /// Call this once all epochs have ended.
  void add_up();

  double seconds = 0;
  Spread epoch_seconds;
  Work work;
  Delivery delivery;
  std::vector<EpochFigures> epochs;

  [[nodiscard]] double rows_per_second() const {
    return static_cast<double>(delivery.keys.rows) / seconds;
  }
};

}  // namespace headrace::cli
