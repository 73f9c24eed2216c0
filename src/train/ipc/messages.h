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
#include "train/shards/holding.h"

/// The control protocol between a driver and its workers. Each new group of workers gets the next
/// generation number.
namespace headrace::train::message {

// The driver sends these to a worker.

struct Prepare {
  std::string program;
  std::string storage;
  std::string records_storage;  ///< The folder for `FileRecords`: the run's own, or its search's.
  StorageOptions storage_options;
  bool durable = false;  ///< Whether the storage should outlast a power cut.
  bool private_files = true;
  Backend backend = Backend::kSharedMemory;
  std::optional<int64_t> gpu;
  /// Whether each report waits for a search's scheduler to let the trial continue.
  bool waits_for_scheduler = false;
  double heartbeat_seconds = 0;
  double checkpoint_seconds = 0;

  // These are used only on a cluster.
  std::string token;  ///< Identifies this driver. `StorageProbe` writes it to the run's folder.
  std::string node;   ///< The address of the worker's node.
  std::string visible_devices;  ///< As in `GpuView`. A search on one machine also sets it.

  // These are as in `FitOptions`.
  bool save_frozen = true;
  int64_t shard_copies = 1;

  std::string run_id;
};
HEADRACE_FIELDS(Prepare, program, storage, records_storage, storage_options, durable, private_files,
                backend, gpu, waits_for_scheduler, heartbeat_seconds, checkpoint_seconds, token,
                node, visible_devices, save_frozen, shard_copies, run_id)

struct Enter {
  int64_t generation = 0;
  int64_t rank = 0;
  int64_t world_size = 0;
  int64_t threads = 1;
  /// Sent only to rank 0, newest first. It resumes from one of these if that is newer than its own
  /// snapshot.
  std::vector<Checkpoint> checkpoints;

  int64_t local_rank = 0;
  int64_t local_world_size = world_size;
  std::vector<std::string> agents;  ///< As in `ShuffleHosts`.
  std::vector<int64_t> agents_ranks;

  std::vector<int64_t> hosts;    ///< A number for each rank's machine.
  std::optional<Holding> state;  ///< The newest that the group's workers make whole.
  std::optional<int64_t> shard_size;
  int64_t ranks_per_slice = 1;

  [[nodiscard]] bool spans_machines() const { return local_world_size < world_size; }
};
HEADRACE_FIELDS(Enter, generation, rank, world_size, threads, checkpoints, local_rank,
                local_world_size, agents, agents_ranks, hosts, state, shard_size, ranks_per_slice)

/// Asks the workers to leave the training function together, at the end of a step.
struct Pause {};

/// Tells a worker to leave the training function at once, because its group is broken.
struct Abort {};

/// Tells a worker that has not followed an `Abort` to interrupt its training function.
struct Interrupt {};

/// Tells a worker to write its last snapshot as a checkpoint, and then to send `Idle` again.
struct Save {
  std::string name;
  std::optional<StateVersion>
      stored;  ///< The latest checkpoint's version, which need not be written again.

  int64_t round = 0;  ///< It is the same for all workers that write one checkpoint.
  Holding state;
  std::vector<int64_t> shards;  ///< Those that this worker writes.
  bool leads = false;           ///< See `ShardPart`. It applies to the first of the `shards`.
};
HEADRACE_FIELDS(Save, name, stored, round, state, shards, leads)

/// Tells a worker to finish its writes and exit. With `stay`, it instead sends `Reusable` and waits
/// for another `Prepare`.
struct Shutdown {
  bool stay = false;
};
HEADRACE_FIELDS(Shutdown, stay)

struct StoreReply {
  int64_t request = 0;
  std::optional<std::string> value;
};
HEADRACE_FIELDS(StoreReply, request, value)

using ToWorker = std::variant<Prepare, Enter, Pause, Abort, Interrupt, Save, Shutdown, StoreReply>;

// A worker sends these to the driver.

struct Heartbeat {
  int64_t generation = 0;
  int64_t activity = 0;  ///< Rises with every batch and every finished collective.
  bool waiting = false;  ///< Whether it is waiting for other ranks.
  bool stepped = false;  ///< Whether it has committed a step in this generation.
  int64_t epoch = 0;
  int64_t steps = 0;
  int64_t rows = 0;
  int64_t reports = 0;
  bool blocked = false;  ///< Whether it neither computes nor waits for the run's storage.
};
HEADRACE_FIELDS(Heartbeat, generation, activity, waiting, stepped, epoch, steps, rows, reports,
                blocked)

/// Says where the time of a worker's loaders has gone since they were made.
struct TimingReport {
  TimeUse time;
  std::string advice;
  std::optional<double> done;  ///< The finished share of its loop over epochs.

  // These are what the run had committed at that moment.
  int64_t steps = 0;
  int64_t rows = 0;
};
HEADRACE_FIELDS(TimingReport, time, advice, done, steps, rows)

/// Says that the worker has finished preparing or saving, or has left the training function.
struct Idle {
  std::vector<Holding> holdings;
  bool device_lost = false;     ///< If so, it can still save its snapshot, but cannot train again.
  int64_t fewest_workers = 0;   ///< The shards would not fit the memory of a smaller group.
  int64_t ranks_per_slice = 1;  ///< What its loaders ask for.
};
HEADRACE_FIELDS(Idle, holdings, device_lost, fewest_workers, ranks_per_slice)

struct Attached {};

struct Reusable {};

struct Failed {
  std::string traceback;
  std::string exception;
  bool fatal = false;
};
HEADRACE_FIELDS(Failed, traceback, exception, fatal)

/// Rank 0 sends this once all ranks have returned.
struct Returned {
  std::string value;
};
HEADRACE_FIELDS(Returned, value)

/// Says where the group starts; the driver drops any later reports from the history. Every rank
/// sends it before its first report.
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

/// The driver passes each text on to the user once, however many ranks and attempts send it.
struct Warning {
  std::string text;
};
HEADRACE_FIELDS(Warning, text)

/// A request to the generation's key-value store. `kShouldContinue` instead asks the search's
/// scheduler about the latest report; a reply with any value means that the trial continues.
struct StoreRequest {
  enum class Op : uint8_t { kSet, kAdd, kGet, kWait, kShouldContinue };
  int64_t generation = 0;
  int64_t number = 0;
  Op op = Op::kGet;
  std::string key;
  std::string value;
  int64_t askers = 1;  ///< The driver answers `kShouldContinue` once this many ranks have asked.
};
HEADRACE_FIELDS(StoreRequest, generation, number, op, key, value, askers)

using FromWorker = std::variant<Heartbeat, Idle, Attached, Reusable, Failed, Returned, Resumed,
                                Reported, Stored, Damaged, StoreRequest, TimingReport, Warning>;

}  // namespace headrace::train::message
