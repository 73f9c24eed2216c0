#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/stopwatch.h"
#include "train/checkpoint/saved_state.h"
#include "train/checkpoint/write_queue.h"
#include "train/run/run_folder.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// A state from which a run can resume, or one shard of it.
struct Snapshot {
  RunState state;
  SharedState attached;
  ShardPlace place;
  std::optional<StateVersion> copies = StateVersion{};  ///< As in `Holding`.

  static Snapshot copy(StateVersion version, ShardPlace place, SharedState attached) {
    return {{.version = version}, std::move(attached), place, std::nullopt};
  }

  [[nodiscard]] Holding holding() const { return {state.version, place, copies}; }
};

/// Opens a folder in the way that the driver has asked its workers to.
RunFolder worker_folder(const std::string& path, const message::Prepare& prepare);

/// Writes and reads checkpoints in a worker. It writes one at a time, in the background, and tells
/// the driver when the files are complete.
class Checkpointer {
 public:
  Checkpointer(DriverClient& driver, const message::Prepare& prepare);

  /// Writes the state's file before it returns, and needs no copy of it. The checkpoint does not
  /// count until it is given to `publish`.
  Checkpoint stage(Checkpoint checkpoint, std::span<const StateBuffer> buffers);

  /// Writes `attached` after the checkpoints that are under way, without waiting for them. For a
  /// checkpoint that is staged, it is null.
  void publish(Checkpoint checkpoint, SharedState attached);

  /// `files` are paths within `folder`, which the user may remove once this returns. Like `stage`,
  /// it first waits for the previous checkpoint, and throws if that one failed.
  void write_user_files(Checkpoint checkpoint, int64_t parts,
                        const std::optional<RunFolder>& folder,
                        const std::vector<std::string>& files);
  void finish();

  /// Like `finish`, but leaves it to the next `finish` to throw.
  void wait();

  /// Whether the checkpoint interval has passed since the last checkpoint.
  [[nodiscard]] bool overdue() const { return since_last_.seconds() > interval_seconds_; }

  /// The version of the latest checkpoint of attached state that this worker knows of.
  std::optional<StateVersion> latest;

  /// Makes the queue for the first write, and for the next one after a failure.
  std::function<std::unique_ptr<WriteQueue>()> make_queue = [] {
    return std::make_unique<ThreadWriteQueue>();
  };

  /// These throw DataError if the checkpoint is damaged. `fetch` returns a local folder, which is
  /// valid until `tidy`. `read_shards` returns the buffers in this rank's share of the files.
  void verify(const Checkpoint& checkpoint) const;
  [[nodiscard]] Snapshot read(const Checkpoint& checkpoint) const;
  [[nodiscard]] std::vector<SavedBuffer> read_shards(const Checkpoint& checkpoint, int64_t rank,
                                                     int64_t world_size) const;
  std::string fetch(const Checkpoint& checkpoint, bool checked);
  void tidy();

 private:
  /// `write_files` runs in the background, and adds the files to the checkpoint.
  void write_later(Checkpoint checkpoint, int64_t parts,
                   std::function<void(Checkpoint&)> write_files);
  [[nodiscard]] SavedBuffer read_file(const Checkpoint& checkpoint, const std::string& name) const;
  void write_attached(Checkpoint& checkpoint, std::span<const StateBuffer> buffers) const;

  DriverClient& driver_;
  RunFolder run_;
  double interval_seconds_;
  Stopwatch since_last_;
  std::optional<RunFolder> download_;
  std::unique_ptr<WriteQueue> writes_;
  std::exception_ptr failure_;
};

}  // namespace headrace::train
