#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "headrace/fields.h"
#include "headrace/fit_options.h"
#include "headrace/time_use.h"
#include "train/checkpoint/checkpoint.h"

/// What a driver and its workers say to each other. A generation numbers one group of workers.
namespace headrace::train::message {

// From the driver.

struct Prepare {
  std::string program;
  std::string storage;
  StorageOptions storage_options;
  bool durable = false;  ///< Whether the storage should outlast a power cut.
  bool private_files = true;
  Backend backend = Backend::kSharedMemory;
  std::optional<int64_t> gpu;
  bool judged = false;  ///< Each report waits for a verdict.
  double heartbeat_seconds = 0;
  double checkpoint_seconds = 0;

  // These are for a cluster.
  std::string token;            ///< Of this driver. The run's folder holds it too.
  std::string node;             ///< Its address.
  std::string visible_devices;  ///< The seat's GPU.
};
HEADRACE_FIELDS(Prepare, program, storage, storage_options, durable, private_files, backend, gpu,
                judged, heartbeat_seconds, checkpoint_seconds, token, node, visible_devices)

struct Enter {
  int64_t generation = 0;
  int64_t rank = 0;
  int64_t world_size = 0;
  int64_t threads = 1;
  /// For rank 0, newest first. It goes on from one of these if that is ahead of what it holds.
  std::vector<Checkpoint> checkpoints;

  int64_t local_rank = 0;
  int64_t local_world_size = world_size;
  std::vector<std::string> agents;  ///< As in `ShuffleHosts`.
  std::vector<int64_t> agents_ranks;

  [[nodiscard]] bool spans_machines() const { return local_world_size < world_size; }
};
HEADRACE_FIELDS(Enter, generation, rank, world_size, threads, checkpoints, local_rank,
                local_world_size, agents, agents_ranks)

/// Leave together, at the next step's edge.
struct Pause {};

/// Leave now: the group is broken.
struct Abort {};

/// Write a checkpoint of what you hold, and say `Idle` again.
struct Save {
  std::string name;
  std::optional<StateVersion>
      stored;  ///< The latest checkpoint's, which need not be written again.
};
HEADRACE_FIELDS(Save, name, stored)

/// Leave this run in good order, and then exit, or say `Reusable` and wait for another `Prepare`.
struct Shutdown {
  bool stay = false;
};
HEADRACE_FIELDS(Shutdown, stay)

struct StoreReply {
  int64_t question = 0;
  std::optional<std::string> value;
};
HEADRACE_FIELDS(StoreReply, question, value)

using ToWorker = std::variant<Prepare, Enter, Pause, Abort, Save, Shutdown, StoreReply>;

// From a worker.

struct Heartbeat {
  int64_t generation = 0;
  int64_t activity = 0;  ///< Rises with every batch and every finished collective.
  bool waiting = false;  ///< For other ranks.
  bool stepped = false;  ///< Whether it has committed a step in this generation.
  int64_t epoch = 0;
  int64_t steps = 0;
  int64_t rows = 0;
  int64_t reports = 0;
};
HEADRACE_FIELDS(Heartbeat, generation, activity, waiting, stepped, epoch, steps, rows, reports)

/// Its loaders' time, since they were made.
struct TimingReport {
  TimeUse time;
  std::string advice;
  std::optional<double> done;  ///< The share of its loop over epochs.
};
HEADRACE_FIELDS(TimingReport, time, advice, done)

/// It is prepared, or has left the function.
struct Idle {
  std::optional<StateVersion> held;
};
HEADRACE_FIELDS(Idle, held)

struct Attached {};

struct Reusable {};

struct Failed {
  std::string traceback;
  std::string exception;
  bool fatal = false;
};
HEADRACE_FIELDS(Failed, traceback, exception, fatal)

/// Rank 0, once all ranks have returned.
struct Returned {
  std::string value;
};
HEADRACE_FIELDS(Returned, value)

/// Where the group starts; reports past that are void. Every rank says it before its own reports.
struct Resumed {
  int64_t steps = 0;
  int64_t rows = 0;
  int64_t reports = 0;
  std::optional<std::string> checkpoint;
};
HEADRACE_FIELDS(Resumed, steps, rows, reports, checkpoint)

struct Reported {
  int64_t index = 0;
  Metrics metrics;
};
HEADRACE_FIELDS(Reported, index, metrics)

/// One of `parts` ranks has written its files of a checkpoint.
struct Stored {
  Checkpoint checkpoint;
  int64_t parts = 1;
};
HEADRACE_FIELDS(Stored, checkpoint, parts)

struct Damaged {
  std::string checkpoint;
  std::string reason;
};
HEADRACE_FIELDS(Damaged, checkpoint, reason)

/// To the generation's key-value store, or for the verdict on the latest report: any value to go
/// on.
struct StoreRequest {
  enum class Verb : uint8_t { kSet, kAdd, kGet, kWait, kVerdict };
  int64_t generation = 0;
  int64_t number = 0;
  Verb verb = Verb::kGet;
  std::string key;
  std::string value;
  int64_t askers = 1;  ///< A verdict is given once so many ranks have asked for it.
};
HEADRACE_FIELDS(StoreRequest, generation, number, verb, key, value, askers)

using FromWorker = std::variant<Heartbeat, Idle, Attached, Reusable, Failed, Returned, Resumed,
                                Reported, Stored, Damaged, StoreRequest, TimingReport>;

}  // namespace headrace::train::message
