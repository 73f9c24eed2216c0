#include "headrace/loader.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/stopwatch.h"
#include "core/thread/fork_guard.h"
#include "dataset/file_record.h"
#include "dataset/images/decoder_nodes.h"
#include "dataset/plan.h"
#include "dataset/transforms/output_layout.h"
#include "headrace/interrupt.h"
#include "headrace/warning.h"
#include "loader/advice.h"
#include "loader/check_options.h"
#include "loader/cursor_tracker.h"
#include "loader/engine.h"
#include "loader/equal_slices.h"
#include "loader/mixing_watch.h"
#include "loader/rank_info.h"
#include "loader/repeat_watch.h"

namespace headrace {
namespace {

loader::CursorTracker first_cursor(const Dataset& dataset, const LoaderOptions& options) {
  const Plan& plan = *dataset.plan();
  const bool random =
      std::ranges::any_of(plan.columns, [](const dataset::NodePtr& c) { return c->random; });
  return {loader::check_options(dataset, options), options,
          random || options.shuffle != Shuffle::kNone || plan.mixture};
}

/// The hash reads from the arrays, so it is left out until a cursor is handed out.
Cursor with_content(Cursor cursor, const Dataset& dataset) {
  cursor.content = dataset.plan()->content_hash();
  return cursor;
}

/// Ends the wait of a `peek`, because another thread needs the loader.
class Overtaken : public std::exception {};

}  // namespace

/// `call_mutex_` is held for a whole call that moves the cursor, which may be long. `mutex_` is
/// held for moments, so a signal handler that runs within such a call can still read the cursor.
class Loader::State {
 public:
  State(Dataset rows, LoaderOptions settings)
      : dataset(std::move(rows)),
        given(dataset),
        options_(std::move(settings)),
        plan_(output_plan()),
        cursor_(first_cursor(dataset, options_)),
        metrics_(options_.observer) {}

  /// A forked child does not have the threads of its parent, so it must not join or free them.
  static void destroy(State* state) {
    if (!state->inherited()) delete state;
  }

  std::optional<Batch> next(int64_t& pass, bool& ended) {
    const Stopwatch watch;
    const CallLock call(*this);
    const InterruptScope scope([this] { check_open(); });
    std::unique_lock lock(mutex_);
    const loader::RankInfo place = placement();
    loader::check_whole_slices(options_, place.world_size);
    rank_info_ = place;
    if (pass == 0) pass = cursor_.begin_pass(schedule().global_batch_size);
    cursor_.check_pass(pass);
    const order::Schedule schedule = this->schedule();
    const int64_t epoch = cursor_.cursor().epoch;
    const int64_t step = schedule.step_of(cursor_.cursor().position);
    if (step >= schedule.steps()) {
      if (step == 0 && !std::exchange(warned_empty_, true)) {
        warn(fmt::format("epochs have no batches: the dataset has {} rows{}", schedule.rows,
                         schedule.rows == 0
                             ? ""
                             : fmt::format(", and drop_last leaves out a step of under {}",
                                           schedule.global_batch_size)));
      }
      ended = cursor_.advance();
      return std::nullopt;
    }
    lock.unlock();
    make_step(schedule, epoch, step);
    loader::FinishedStep finished = std::move(std::exchange(made_, std::nullopt)->finished);
    repeats_.observe(plan_, options_, schedule, epoch, step);
    if (options_.shuffle == Shuffle::kWindow && schedule.rank == 0 && !plan_.mixture &&
        !options_.group_by_length)
      mixing_.observe(finished.batch, schedule, plan_.source->manifest());
    lock.lock();
    const double waited = watch.seconds();
    count(finished, epoch, waited);
    count_trainers_time(pass, waited);
    timed_pass_ = pass;
    since_batch_.lap();
    if (stats_.batches == 1) startup_ = stats().time;
    ended = cursor_.advance();
    return std::move(finished.batch);
  }

  /// Counts the time since this pass's last batch, but for the `waited` seconds, as the trainer's.
  /// The caller holds `mutex_`.
  void count_trainers_time(int64_t pass, double waited) {
    if (timed_pass_ != pass) return;
    stats_.time.trainer += std::max(since_batch_.seconds() - waited, 0.0);
  }

  std::optional<Batch> next_batch() {
    const CallLock call(*this);
    const InterruptScope scope([this] {
      check_open();
      if (waiting_calls_ > 0) throw Overtaken();
    });
    std::unique_lock lock(mutex_);
    const order::Schedule schedule = this->schedule();
    lock.unlock();
    const int64_t step = schedule.step_of(cursor().position);
    if (!rank_info_ || step == 0 || step >= schedule.steps()) return std::nullopt;
    loader::check_whole_slices(options_, schedule.world_size);
    try {
      return make_step(schedule, cursor().epoch, step).batch;
    } catch (const Overtaken&) {
      return std::nullopt;
    }
  }

  void keep_rows() {
    const CallLock call(*this);
    options_.keep_rows = true;
  }

  void set_allocator(ColumnAllocator allocator) {
    const CallLock call(*this);
    options_.allocator = std::move(allocator);
  }

  void defer_normalization() {
    const CallLock call(*this);
    if (started_) fail<StateError>("normalization can only be deferred before the first batch");
    defers_normalization_ = true;
    plan_ = output_plan();
  }

  int64_t restrict_files(std::string_view record) {
    const CallLock call(*this);
    const auto [restricted, ignored] = dataset::restrict_to_record(*given.plan(), record);
    drop_engine();
    const std::scoped_lock lock(mutex_);
    cursor_ = first_cursor(restricted, options_);
    dataset = restricted;
    lengths_ = {};
    plan_ = output_plan();
    return ignored;
  }

  void set_hosts(const ShuffleHosts& hosts) {
    const CallLock call(*this);
    outdated_ |= std::exchange(options_.hosts, hosts) != hosts;
  }

  void move_to_rank(loader::RankInfo rank_info, int64_t threads) {
    const CallLock call(*this);
    const std::scoped_lock lock(mutex_);
    rank_info_ = loader::resolve_rank_info(options_, rank_info);
    suggested_ = rank_info;
    thread_share_ = threads;
    repeats_.dismiss();
  }

  void set_ranks_per_slice(int64_t ranks) {
    loader::check_ranks_per_slice(ranks);
    const CallLock call(*this);
    const std::scoped_lock lock(mutex_);
    options_.ranks_per_slice = ranks;
  }

  [[nodiscard]] int64_t ranks_per_slice() const { return options_.ranks_per_slice; }

  /// Runs `use` while it holds `mutex_`.
  template <typename Use>
  auto peek(const Use& use) {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!inherited()) lock.lock();
    return use();
  }

  template <typename Move>
  void move_cursor(const Move& move) {
    const CallLock call(*this);
    const std::scoped_lock lock(mutex_);
    move(cursor_);
    repeats_.dismiss();
    outdated_ |= cursor().mix != engine_mix_;
  }

  /// Returns the hash of the lengths by which rows are grouped, which it may have to read first.
  std::string lengths_hash() {
    const CallLock call(*this);
    return read_lengths().hash;
  }

  [[nodiscard]] order::Schedule schedule() const {
    const loader::RankInfo place = placement();
    const int64_t slices = divide_up(place.world_size, options_.ranks_per_slice);
    order::Schedule schedule = cursor_.schedule(options_.batch_size.value_or(1) * slices);
    schedule.rank = place.rank;
    schedule.world_size = place.world_size;
    schedule.ranks_per_slice = options_.ranks_per_slice;
    return schedule;
  }

  [[nodiscard]] const loader::CursorTracker& tracker() const { return cursor_; }

  void suggest(loader::RankInfo rank_info) {
    if (rank_info_ && !suggested_ &&
        loader::resolve_rank_info(options_, rank_info) != *rank_info_) {
      warn(fmt::format(
          "this loader began as rank {} of {} before the process group was made, and "
          "stays so although the process is rank {} of {}. Make the group before the "
          "first batch, or pass rank and world_size",
          rank_info_->rank, rank_info_->world_size, rank_info.rank, rank_info.world_size));
    }
    suggested_ = rank_info;
  }

  [[nodiscard]] LoaderStats stats() const {
    LoaderStats stats = stats_;
    for (int i = 0; i < kStages; ++i)
      stats.stage_seconds[i] = metrics_.seconds(static_cast<Stage>(i));
    stats.rows_read = metrics_.rows_read;
    stats.scratch_bytes = metrics_.scratch_bytes;
    if (engine_ && !inherited()) engine_->describe(stats);
    stats.time = loader::time_use_of(stats, metrics_);
    if (rank_info_)
      stats.advice = loader::advise(stats, startup_, *dataset.plan(), options_, schedule());
    return stats;
  }

  void close() {
    closed_ = true;
    if (inherited() || caller_ == std::this_thread::get_id()) return;  // See ~CallLock.
    const std::scoped_lock call(call_mutex_);
    drop_engine();
  }

  Dataset dataset;
  const Dataset given;  ///< As it was before any `restrict_files`.

 private:
  class CallLock {
   public:
    explicit CallLock(State& state) : state_(state) {
      if (state.inherited()) {
        fail<StateError>(
            "this loader was started before the process forked, and its threads stayed "
            "in the parent. Make a new Loader in the child; it needs no worker processes");
      }
      if (state.caller_ == std::this_thread::get_id()) {
        fail<StateError>("the loader cannot be moved from within one of its own calls");
      }
      ++state.waiting_calls_;
      lock_ = std::unique_lock(state.call_mutex_);
      --state.waiting_calls_;
      state.check_open();
      state.caller_ = std::this_thread::get_id();
    }
    CallLock(const CallLock&) = delete;
    CallLock& operator=(const CallLock&) = delete;
    ~CallLock() {
      if (state_.closed_) state_.drop_engine();
      state_.caller_ = std::thread::id();
    }

   private:
    State& state_;
    std::unique_lock<std::mutex> lock_;
  };

  [[nodiscard]] Plan output_plan() const {
    const Plan plan =
        options_.channels_last ? dataset::with_channels_last(*dataset.plan()) : *dataset.plan();
    return defers_normalization_ ? dataset::without_normalization(plan) : plan;
  }

  [[nodiscard]] loader::RankInfo placement() const {
    return rank_info_ ? *rank_info_ : loader::resolve_rank_info(options_, suggested_);
  }

  [[nodiscard]] bool inherited() const { return started_ && started_in_->forked(); }

  [[nodiscard]] const Cursor& cursor() const { return cursor_.cursor(); }

  void check_open() const {
    if (closed_) fail<StateError>("the loader is closed");
  }

  /// Makes a step, and keeps it in `made_` in case the caller only peeks at it.
  const loader::FinishedStep& make_step(const order::Schedule& schedule, int64_t epoch,
                                        int64_t step) {
    if (made_ && made_->schedule == schedule && made_->epoch == epoch && made_->step == step &&
        !is_outdated()) {
      made_->finished.batch.step = cursor().step();
      return made_->finished;
    }
    made_.reset();
    if (options_.group_by_length) {
      const std::string& lengths = read_lengths().hash;
      const std::scoped_lock lock(mutex_);
      cursor_.group_by(lengths);
    }
    if (!engine_ || engine_->schedule() != schedule || is_outdated()) replace_engine(schedule);
    loader::FinishedStep finished = engine_->step(epoch, step);
    finished.batch.step = cursor().step();
    if (options_.uneven == Uneven::kPad) loader::even_out(finished.batch, plan_, schedule.slices());
    retired_.reset();
    return made_.emplace(MadeStep{schedule, epoch, step, std::move(finished)}).finished;
  }

  /// The sources' places are compared only at an epoch's start, to which a new pass may go back.
  [[nodiscard]] bool is_outdated() const {
    return outdated_ || cursor().length_groups.steps != engine_grouped_steps_ ||
           (cursor().position == 0 && cursor().mix != engine_mix_);
  }

  const loader::RowLengths& read_lengths() {
    if (options_.group_by_length && lengths_.hash.empty())
      lengths_ = loader::row_lengths(*dataset.plan(), *options_.group_by_length);
    return lengths_;
  }

  void replace_engine(const order::Schedule& schedule) {
    // Until the new engine has found them, the old one holds on to what the host's ranks share.
    if (std::unique_ptr<loader::Engine> old = take_engine()) {
      old->halt();
      if (!retired_) retired_ = std::move(old);
    }
    if (!started_) started_in_.emplace();
    started_ = true;
    auto engine = std::make_unique<loader::Engine>(plan_, options_, cursor().order,
                                                   loader::picked_order(plan_, cursor(), lengths_),
                                                   schedule, thread_share_, metrics_);
    outdated_ = false;
    engine_mix_ = cursor().mix;
    engine_grouped_steps_ = cursor().length_groups.steps;
    const std::scoped_lock lock(mutex_);
    engine_ = std::move(engine);
  }

  /// Stopping its threads takes a while, and so is left to the caller, outside the lock.
  std::unique_ptr<loader::Engine> take_engine() {
    const std::scoped_lock lock(mutex_);
    if (engine_) engine_->describe(stats_);
    stats_.memory_bytes = 0;
    return std::move(engine_);
  }

  void drop_engine() {
    made_.reset();
    retired_.reset();
    take_engine();
  }

  void count(const loader::FinishedStep& step, int64_t epoch, double seconds) {
    if (cursor().position == 0 || epoch != skipping_epoch_) skipped_in_epoch_ = 0;
    skipping_epoch_ = epoch;
    if (skipped_in_epoch_ + std::ssize(step.skipped) > options_.max_errors) {
      fail<DataError>("more than max_errors={} rows of epoch {} are bad; the latest: {}",
                      options_.max_errors, epoch, step.skipped.back().reason);
    }
    skipped_in_epoch_ += std::ssize(step.skipped);
    for (const loader::SkippedRow& row : step.skipped) {
      const auto place = std::ranges::lower_bound(stats_.skipped_ids, row.id);
      if (place != stats_.skipped_ids.end() && *place == row.id) continue;
      stats_.skipped_ids.insert(place, row.id);
      warn(fmt::format("skipped row {}: {}", row.id, row.reason));
    }
    stats_.wait_seconds += seconds;
    if (stats_.batches++ == 0) stats_.startup_seconds = seconds;
    stats_.rows += step.batch.rows - step.batch.added_rows;
  }

  LoaderOptions options_;
  bool defers_normalization_ = false;
  Plan plan_;
  loader::RowLengths lengths_;  ///< `call_mutex_` guards it, and the engines read it.
  std::mutex call_mutex_;
  std::atomic<int> waiting_calls_ = 0;  ///< The threads that wait for `call_mutex_`.
  std::atomic<std::thread::id> caller_;
  std::atomic<bool> closed_ = false;
  std::optional<ForkGuard> started_in_;  ///< Set once, and then read without a lock.
  std::atomic<bool> started_ = false;

  std::mutex mutex_;
  loader::CursorTracker cursor_;
  std::optional<loader::RankInfo> suggested_;
  std::optional<loader::RankInfo> rank_info_;
  LoaderStats stats_;
  Stopwatch since_batch_;
  int64_t timed_pass_ = 0;
  TimeUse startup_;  ///< As it was at the first batch.
  bool warned_empty_ = false;
  int64_t skipping_epoch_ = 0;
  int64_t skipped_in_epoch_ = 0;
  dataset::StageMetrics metrics_;
  std::optional<int64_t> thread_share_;
  std::unique_ptr<loader::Engine> engine_;

  // `call_mutex_` guards these.
  loader::RepeatWatch repeats_;
  loader::MixingWatch mixing_;
  bool outdated_ = false;  ///< Whether the engine was made for other hosts or another order.
  MixState engine_mix_;
  std::vector<RampStage> engine_grouped_steps_;
  std::unique_ptr<loader::Engine> retired_;
  struct MadeStep {
    order::Schedule schedule;
    int64_t epoch;
    int64_t step;
    loader::FinishedStep finished;
  };
  std::optional<MadeStep> made_;
};

std::optional<Batch> Loader::Pass::next() {
  if (!ended_) return state_->next(number_, ended_);
  if (number_ != 0)
    state_->peek([this] { state_->count_trainers_time(std::exchange(number_, 0), 0); });
  return std::nullopt;
}

Loader::Loader(Dataset dataset, LoaderOptions options)
    : state_(new State(std::move(dataset), std::move(options)), State::destroy) {}

const Dataset& Loader::dataset() const {
  return state_->dataset;
}

int64_t Loader::size() const {
  return state_->peek(
      [this] { return state_->tracker().epoch_steps(state_->schedule().global_batch_size); });
}

int64_t Loader::rank() const {
  return state_->peek([this] { return state_->schedule().rank; });
}

int64_t Loader::world_size() const {
  return state_->peek([this] { return state_->schedule().world_size; });
}

int64_t Loader::global_batch_size() const {
  return state_->peek([this] { return state_->schedule().global_batch_size; });
}

void Loader::suggest_placement(int64_t rank, int64_t world_size) {
  state_->peek([&] { state_->suggest({rank, world_size}); });
}

void Loader::move_to_rank(int64_t rank, int64_t world_size, int64_t threads) {
  state_->move_to_rank({rank, world_size}, threads);
}

int64_t Loader::ranks_per_slice() const {
  return state_->peek([this] { return state_->ranks_per_slice(); });
}

void Loader::set_ranks_per_slice(int64_t ranks) {
  state_->set_ranks_per_slice(ranks);
}

void Loader::set_hosts(const ShuffleHosts& hosts) {
  state_->set_hosts(hosts);
}

void Loader::keep_rows() {
  state_->keep_rows();
}

void Loader::set_allocator(ColumnAllocator allocator) {
  state_->set_allocator(std::move(allocator));
}

std::string Loader::record_files() const {
  return dataset::record_files(*dataset().plan());
}

std::string Loader::categories() const {
  return Fingerprint().add(dataset().plan()->categories).hex();
}

int64_t Loader::restrict_files(std::string_view record) {
  return state_->restrict_files(record);
}

std::map<std::string, image::Normalization> Loader::defer_normalization() {
  state_->defer_normalization();
  std::map<std::string, image::Normalization> deferred;
  for (const dataset::NodePtr& node : dataset().plan()->columns) {
    const auto values = dataset::normalization_of(*node);
    if (values && node->field.dtype != DType::kUInt8) deferred[node->field.name] = *values;
  }
  return deferred;
}

std::optional<Batch> Loader::peek() {
  return state_->next_batch();
}

void Loader::set_epoch(int64_t epoch) {
  state_->move_cursor([&](loader::CursorTracker& tracker) { tracker.set_epoch(epoch); });
}

void Loader::set_global_batch_size(int64_t rows) {
  state_->move_cursor([&](loader::CursorTracker& tracker) { tracker.set_global_batch_size(rows); });
}

Cursor Loader::state() const {
  return with_content(state_->peek([this] { return state_->tracker().saved(); }), dataset());
}

Cursor Loader::next_start() const {
  return with_content(state_->peek([this] { return state_->tracker().next_start(); }), dataset());
}

void Loader::restore(const Cursor& cursor) {
  const std::string content = cursor.content.empty() ? "" : dataset().plan()->content_hash();
  const std::string lengths = cursor.position > 0 ? state_->lengths_hash() : "";
  state_->move_cursor(
      [&](loader::CursorTracker& tracker) { tracker.restore(cursor, content, lengths); });
}

LoaderStats Loader::stats() const {
  return state_->peek([this] { return state_->stats(); });
}

void Loader::close() {
  state_->close();
}

}  // namespace headrace
