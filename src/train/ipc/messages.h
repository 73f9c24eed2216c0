#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "headrace/fit_options.h"
#include "headrace/time_use.h"
#include "train/checkpoint/checkpoint.h"

namespace headrace {

void fields(auto& each, StorageOptions& it) {
  each(it.access_key, it.secret_key, it.session_token, it.anonymous, it.region, it.endpoint);
  each(it.tls, it.verify_tls, it.ca_file, it.virtual_addressing);
  each(it.connect_timeout_seconds, it.request_timeout_seconds, it.retry_seconds);
}

void fields(auto& each, TimeUse& it) {
  each(it.read, it.decode, it.shuffle, it.wait, it.trainer);
}

}  // namespace headrace

/// What a driver and its workers say to each other. A generation numbers one group of workers.
namespace headrace::message {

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

/// Leave together, at the next step's edge.
struct Pause {};

/// Leave now: the group is broken.
struct Abort {};

/// Write a checkpoint of what you hold, and say `Idle` again.
struct Save {
  std::string name;
  std::optional<Position> stored;  ///< The latest checkpoint's, which need not be written again.
};

/// Leave this run in good order, and then exit, or say `Spare` and wait for another `Prepare`.
struct Dismiss {
  bool stay = false;
};

struct Answer {
  int64_t question = 0;
  std::optional<std::string> value;
};

using Order = std::variant<Prepare, Enter, Pause, Abort, Save, Dismiss, Answer>;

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

/// Its loaders' time, since they were made.
struct Account {
  TimeUse time;
  std::string advice;
  std::optional<double> done;  ///< The share of its loop over epochs.
};

/// It is prepared, or has left the function.
struct Idle {
  std::optional<Position> held;
};

struct Attached {};

struct Spare {};

struct Failed {
  std::string traceback;
  std::string exception;
  bool fatal = false;
};

/// Rank 0, once all ranks have returned.
struct Returned {
  std::string value;
};

/// Where the group starts; reports past that are void. Every rank says it before its own reports.
struct Resumed {
  int64_t steps = 0;
  int64_t rows = 0;
  int64_t reports = 0;
  std::optional<std::string> checkpoint;
};

struct Reported {
  int64_t index = 0;
  Metrics metrics;
};

/// One of `parts` ranks has written its files of a checkpoint.
struct Stored {
  Checkpoint checkpoint;
  int64_t parts = 1;
};

struct Damaged {
  std::string checkpoint;
  std::string reason;
};

/// To the generation's key-value store, or for the verdict on the latest report: any value to go
/// on.
struct Question {
  enum class Verb : uint8_t { kSet, kAdd, kGet, kWait, kVerdict };
  int64_t generation = 0;
  int64_t number = 0;
  Verb verb = Verb::kGet;
  std::string key;
  std::string value;
  int64_t askers = 1;  ///< A verdict is given once so many ranks have asked for it.
};

using News = std::variant<Heartbeat, Idle, Attached, Spare, Failed, Returned, Resumed, Reported,
                          Stored, Damaged, Question, Account>;

void fields(auto& each, Prepare& it) {
  each(it.program, it.storage, it.storage_options, it.durable, it.private_files, it.backend, it.gpu,
       it.judged, it.heartbeat_seconds, it.checkpoint_seconds, it.token, it.node,
       it.visible_devices);
}
void fields(auto& each, Enter& it) {
  each(it.generation, it.rank, it.world_size, it.threads, it.checkpoints, it.local_rank,
       it.local_world_size, it.agents, it.agents_ranks);
}
void fields(auto& each, Save& it) {
  each(it.name, it.stored);
}
void fields(auto& each, Dismiss& it) {
  each(it.stay);
}
void fields(auto& each, Answer& it) {
  each(it.question, it.value);
}
void fields(auto& each, Heartbeat& it) {
  each(it.generation, it.activity, it.waiting, it.stepped, it.epoch, it.steps, it.rows, it.reports);
}
void fields(auto& each, Account& it) {
  each(it.time, it.advice, it.done);
}
void fields(auto& each, Idle& it) {
  each(it.held);
}
void fields(auto& each, Failed& it) {
  each(it.traceback, it.exception, it.fatal);
}
void fields(auto& each, Returned& it) {
  each(it.value);
}
void fields(auto& each, Resumed& it) {
  each(it.steps, it.rows, it.reports, it.checkpoint);
}
void fields(auto& each, Reported& it) {
  each(it.index, it.metrics);
}
void fields(auto& each, Stored& it) {
  each(it.checkpoint, it.parts);
}
void fields(auto& each, Damaged& it) {
  each(it.checkpoint, it.reason);
}
void fields(auto& each, Question& it) {
  each(it.generation, it.number, it.verb, it.key, it.value, it.askers);
}

}  // namespace headrace::message
