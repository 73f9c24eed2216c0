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
#include "headrace/error.h"
#include "headrace/fit_options.h"
#include "headrace/metrics.h"
#include "headrace/time_use.h"
#include "headrace/trainable.h"

namespace headrace {

/// Thrown to unwind the training function when the group of workers changes. It does not derive
/// from std::exception, and the function must not swallow it.
struct Regroup {};

/// The interface through which a `Context` drives a loader. `batches_of` in
/// "headrace/batch_stream.h" makes one.
class BatchStream {
 public:
  virtual ~BatchStream() = default;

  /// Returns the cursor at which a new run of `world_size` workers starts. It fixes the global
  /// batch size.
  virtual Cursor first(int64_t world_size) = 0;

  /// Begins a pass at `start`, and returns the number of ranks that share each batch.
  virtual int64_t begin(const Cursor& start, int64_t rank, int64_t world_size, int64_t threads) = 0;
  virtual std::optional<Batch> next() = 0;
  [[nodiscard]] virtual Cursor cursor() const = 0;

  /// Gives so many consecutive ranks the same rows. By default it throws ArgumentError above 1.
  virtual void set_ranks_per_slice(int64_t ranks) {
    if (ranks > 1) throw ArgumentError("this BatchStream cannot give several ranks the same rows");
  }

  /// Tells the loader which machines the following passes run on.
  virtual void set_hosts(const ShuffleHosts& /*hosts*/) {}

  /// With these a run resumes after files were added to its data. See the methods of `Loader`.
  [[nodiscard]] virtual std::string record_files() const { return {}; }
  [[nodiscard]] virtual std::string categories() const { return {}; }
  virtual int64_t restrict_files(std::string_view /*record*/) { return 0; }

  /// Whether this is a trial's loader, and every trial of the search is given the same dataset.
  [[nodiscard]] virtual bool same_in_all_trials() const { return false; }

  /// Returns where the loader's time has gone, and advice if it is the bottleneck.
  [[nodiscard]] virtual std::pair<TimeUse, std::string> account() const { return {}; }
};

/// What a recovery must run again, because the function's local variables depend on it.
enum class Redo : uint8_t {
  kEpochs,     ///< The current epoch from its start: the run cannot restore an iterator in it.
  kLastStep,   ///< The last step of a pass: the code after the loop reads that step's variables.
  kLastEpoch,  ///< The end of the last epoch, likewise.
};

/// The value of `loop` for a pass whose batches are taken one by one, and not by a loop statement.
inline constexpr int64_t kByHand = 0;

/// Like `kByHand`, where the function counts the batches that it takes. A rank without rows in a
/// step then gets an empty batch, since skipping the step would put its count behind.
inline constexpr int64_t kByCount = 1;

/// One worker's view of one attempt. An attempt is one call of the training function, with one
/// group of workers.
///
/// Only the training thread may call it, unless a method says otherwise. Any call that waits for
/// other ranks may throw `Regroup`.
class Context {
 public:
  class State;
  explicit Context(std::unique_ptr<State> state);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] int64_t rank() const;
  [[nodiscard]] int64_t world_size() const;
  [[nodiscard]] int64_t local_rank() const;  ///< Counts only the ranks of this machine.
  [[nodiscard]] int64_t local_world_size() const;
  [[nodiscard]] int64_t threads() const;             ///< This worker's share of the CPUs.
  [[nodiscard]] std::optional<int64_t> gpu() const;  ///< The index of its device.
  [[nodiscard]] Backend backend() const;             ///< Never `kAuto`.

  /// See `FitOptions`.
  [[nodiscard]] int64_t ranks_per_slice() const;
  [[nodiscard]] std::optional<int64_t> shard_size() const;

  /// From now on, a rank without rows in a step gets an empty batch, and does not skip the loop
  /// body. Attaching a sharded state has the same effect.
  void keep_ranks_in_step();
  [[nodiscard]] bool batch_is_empty() const;

  [[nodiscard]] const std::string& run_id() const;  ///< See `JobStatus::run_id`.
  [[nodiscard]] int64_t epoch() const;

  /// The steps that the whole run has committed. For a function that does not attach, it counts the
  /// batches of the loader "train", or else of the first loader that was used.
  [[nodiscard]] int64_t steps() const;
  [[nodiscard]] int64_t rows() const;  ///< The rows in committed steps, over all ranks.

  /// The `Batch::step` of the current batch. Throws StateError before the first one.
  [[nodiscard]] int64_t batch_step() const;
  [[nodiscard]] bool resumed() const;  ///< Whether this attempt continues an earlier one.

  /// See `FitOptions::save_frozen`.
  [[nodiscard]] bool saves_frozen() const;

  /// If this rank has to build frozen buffers that the checkpoint lacks, returns the buffer of that
  /// name in it. A trainable can keep there how they were first built.
  [[nodiscard]] std::optional<std::string> buffer_for_rebuild(const std::string& name) const;

  /// For a function that does not attach: a local folder with the files that it last reported.
  [[nodiscard]] std::optional<std::string> checkpoint() const;

  /// Restores `trainable` from a peer or a checkpoint. In a new run, every rank gets rank 0's
  /// state. The random generators are reseeded for each batch from the `seed` that rank 0 passed
  /// first.
  void attach(std::shared_ptr<Trainable> trainable, uint64_t seed);

  /// To loop over epochs, call `next_epoch` until it returns nothing, or `leave_epochs` to break
  /// out.
  std::optional<int64_t> next_epoch(int64_t count);
  void leave_epochs();

  /// Makes a loader part of the run, which from now on saves and restores its cursor. Call it
  /// before `attach`.
  void use(const std::string& name, std::shared_ptr<BatchStream> stream);

  /// To iterate over a loader, call `begin_pass`, and then `next` until it returns nothing, or
  /// `leave_pass` to break out. A pass that an earlier attempt trained on gives only its remaining
  /// batches. Passes that one loop statement zips have the same `loop`; by default each has its
  /// own.
  int64_t begin_pass(const std::string& name, std::optional<int64_t> loop = std::nullopt);

  /// Begins a pass that goes on after the loader's last batch, crosses epochs, and ends once the
  /// run has committed `steps`. Leaving it early drops no row.
  int64_t begin_batches(const std::string& name, std::optional<int64_t> steps,
                        std::optional<int64_t> loop = std::nullopt);
  std::optional<Batch> next(int64_t pass);
  void leave_pass(int64_t pass);

  /// Makes the current batch count for `weight` instead of its rows, in the gradient and in what is
  /// logged. Called again after a backward pass, it weighs the next backward pass.
  void weigh(double weight);

  /// Makes recoveries in this attempt go back further than they otherwise would.
  void redo(Redo what);

  /// Records that the current batch has produced a gradient. Any thread may call it while the
  /// training thread waits, as in a backward pass. Returns whether `Trainable::one_mean` will be
  /// asked about this gradient.
  bool note_gradient();

  /// Records that the gradients so far were cleared, so that their rows no longer count. The same
  /// threads may call it as `note_gradient`.
  void note_discard();

  /// Averages the gradients over all ranks. Pass this rank's `rows` if the batches come from a
  /// loader that was not given to `use`.
  void sync_gradients(std::optional<int64_t> rows = std::nullopt);
  void commit();

  /// Adds to a mean that the next report holds, weighted like the current batch.
  void log(const std::string& name, double value);

  /// Like `log`, for a value on a device. `read` is called only when the ranks share their values.
  void log_later(const std::string& name, std::function<double()> read);

  /// Records rank 0's metrics once and, with `save`, a checkpoint of what is attached. A function
  /// that does not attach gives a `folder` instead, on any of its ranks.
  void report(const Metrics& metrics, bool save = true,
              const std::optional<std::string>& folder = std::nullopt);

  /// Gives the user a warning in the driver's process, once for all ranks and attempts. Any thread
  /// may call it.
  void warn(const std::string& text);

  /// An all-gather. It leaves out the ranks that have no rows in the current step.
  std::vector<std::string> gather(const std::string& bytes);
  double sum(double value);

  /// For `Trainable::begin_weighted_sync`: returns once all ranks are in that step, so that a wait
  /// for their all-reduces cannot hang on a rank that has made another call.
  void barrier();

  /// Starts an in-place all-reduce on another thread, which adds in rank order. All ranks must be
  /// on one machine, and must start the same all-reduces in the same order. `values` must stay
  /// valid until `finish_all_reduces` returns or the attempt ends.
  void start_all_reduce(std::span<float> values);
  void start_all_reduce(std::span<double> values);
  void finish_all_reduces();

  /// The collectives of a sharded model, for two or more ranks on one machine. `values` has an
  /// equal part for each rank. The first fills in the other ranks' parts. The others add up all
  /// ranks' values for this one's part, in rank order.
  void all_gather_in_place(std::span<std::byte> values);
  void reduce_scatter(std::span<const float> values, std::span<float> sums);
  void reduce_scatter(std::span<const double> values, std::span<double> sums);

  /// These are the earlier names of `start_all_reduce` and `finish_all_reduces`.
  void start_sum(std::span<float> values) { start_all_reduce(values); }
  void start_sum(std::span<double> values) { start_all_reduce(values); }
  void finish_sums() { finish_all_reduces(); }

  /// Waits for a framework's own collective, until `done` returns true or the group changes.
  void wait_for(const std::function<bool()>& done);

  /// Whether the group has failed or has been replaced. Any thread may call it.
  [[nodiscard]] bool broken() const;

  /// These use the group's key-value store, which serves a framework's rendezvous. Any thread may
  /// call them. `get` waits for the key unless told not to, and `add` treats a value as a decimal
  /// counter.
  void set(const std::string& key, const std::string& value);
  std::optional<std::string> get(const std::string& key, bool wait = true);
  int64_t add(const std::string& key, int64_t amount);

  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace headrace
