#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "headrace/adapter/shuffle_host.h"
#include "headrace/batch.h"
#include "headrace/cursor.h"
#include "headrace/fit_options.h"
#include "headrace/metrics.h"
#include "headrace/time_use.h"
#include "headrace/trainable.h"

namespace headrace {

/// Unwinds the training function when the group changes. It is no std::exception: let it pass.
struct Regroup {};

/// A loader, as `Context` needs it. `batches_of` in "headrace/batch_stream.h" makes one.
class BatchStream {
 public:
  virtual ~BatchStream() = default;

  /// Where a new run of so many workers starts, with its global batch frozen.
  virtual Cursor first(int64_t world_size) = 0;

  /// Begins a pass at `start`, and returns the world size that it is cut for.
  virtual int64_t begin(const Cursor& start, int64_t rank, int64_t world_size, int64_t threads) = 0;
  virtual std::optional<Batch> next() = 0;
  [[nodiscard]] virtual Cursor cursor() const = 0;

  /// Says which machines the passes from now on run on.
  virtual void set_hosts(const ShuffleHosts& /*hosts*/) {}

  /// Where its time has gone so far, and what to change if it is the bottleneck.
  [[nodiscard]] virtual std::pair<TimeUse, std::string> account() const { return {}; }
};

/// One entry into the training function, on one worker. For the training thread, but for the calls
/// that say otherwise. Whatever waits for other ranks may throw `Regroup`.
class Context {
 public:
  class State;
  explicit Context(std::unique_ptr<State> state);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] int64_t rank() const;
  [[nodiscard]] int64_t world_size() const;
  [[nodiscard]] int64_t local_rank() const;  ///< Among the ranks of its machine.
  [[nodiscard]] int64_t local_world_size() const;
  [[nodiscard]] int64_t threads() const;             ///< This worker's share of the CPUs.
  [[nodiscard]] std::optional<int64_t> gpu() const;  ///< The index of its device.
  [[nodiscard]] Backend backend() const;             ///< Never `kAuto`.

  [[nodiscard]] int64_t epoch() const;
  [[nodiscard]] int64_t steps() const;  ///< Committed in the whole run.
  [[nodiscard]] int64_t rows() const;   ///< In those steps.
  [[nodiscard]] bool resumed() const;   ///< Whether this entry goes on from an earlier one.

  /// For a function that does not attach: a local folder with the files that it last reported.
  [[nodiscard]] std::optional<std::string> checkpoint() const;

  /// Restores `trainable`, or at first makes it rank 0's.
  /// `seed` keys the reseeding; rank 0's first one is kept.
  void attach(std::shared_ptr<Trainable> trainable, uint64_t seed);

  /// A loop over epochs: `next_epoch` until it gives nothing, or `leave_epochs` to break out.
  std::optional<int64_t> next_epoch(int64_t count);
  void leave_epochs();

  /// Makes a loader part of the run, before `attach`. Its place is from now on the run's.
  void use(const std::string& name, std::shared_ptr<BatchStream> stream);

  /// A pass over a loader: `next` until it gives nothing, or `leave_pass` to break out. A pass that
  /// was trained on before this entry gives only what is left of it.
  int64_t begin_pass(const std::string& name);
  std::optional<Batch> next(int64_t pass);
  void leave_pass(int64_t pass);

  /// Says that the current batch has made a gradient. Any thread, while the training thread waits.
  void note_gradient();

  /// Says that the gradients so far were thrown away, so their rows no longer count. Likewise.
  void note_discard();

  /// `rows` stands for the batches of a loader that is not ours.
  void sync_gradients(std::optional<int64_t> rows = std::nullopt);
  void commit();

  /// Adds to a mean that the next report holds, weighted by the current batch's rows.
  void log(const std::string& name, double value);

  /// Records rank 0's metrics once and, with `save`, a checkpoint of what is attached. A function
  /// that does not attach gives a `folder` instead, on any of its ranks.
  void report(const Metrics& metrics, bool save = true,
              const std::optional<std::string>& folder = std::nullopt);

  /// Every rank's bytes, but for ranks that sit out a step in which they have no rows.
  std::vector<std::string> gather(const std::string& bytes);
  double sum(double value);

  /// Within one machine only. Sums over all ranks, in place, in rank order, on another thread. All
  /// ranks start the same sums in the same order; the memory stays valid until `finish_sums`, or
  /// the end of the entry.
  void start_sum(std::span<float> values);
  void start_sum(std::span<double> values);
  void finish_sums();

  /// Waits for a framework's own collective, until `done` or a change of group.
  void wait_for(const std::function<bool()>& done);

  /// Whether the group has failed or is past. Any thread.
  [[nodiscard]] bool broken() const;

  /// The group's key-value store, for a framework's rendezvous. Any thread. `get` waits for the
  /// key unless told not to, and `add` treats a value as a decimal counter.
  void set(const std::string& key, const std::string& value);
  std::optional<std::string> get(const std::string& key, bool wait = true);
  int64_t add(const std::string& key, int64_t amount);

  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace headrace
