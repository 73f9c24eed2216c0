#include "headrace/job.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "core/thread/fork_guard.h"
#include "headrace/adapter/calling_thread.h"
#include "train/cluster/bundle_allocator.h"
#include "train/driver/driver.h"
#include "train/ipc/wakeup_fd.h"

namespace headrace {

class Job::State {
 public:
  State(std::shared_ptr<Launcher> launcher, std::string program, const FitOptions& options)
      : driver_(std::in_place, std::move(launcher), std::move(program), options),
        outbox_(driver_->outbox()) {
    thread_.start("hr-driver", [this] { drive(); });
  }

  [[nodiscard]] bool inherited() const { return guard_.forked(); }

  /// Calls `use` with the driver. Returns false, without calling it, if the run has ended.
  template <typename Use>
  bool with_driver(const Use& use) {
    const auto lock = enter();
    if (closing_) return false;
    use(*driver_);
    wakeup_.notify();
    return true;
  }

  void stop() {
    ++stops_;
    with_driver([](train::Driver& driver) { driver.stop(); });
  }

  JobStatus status() {
    const auto lock = enter();
    return closing_ ? last_status_ : driver_->status();
  }

  std::vector<Notice> take_notices() {
    auto lock = enter();
    wait_cancellably(changed_, lock, [this] { return closing_ || driver_->has_notices(); });
    if (!closing_) return driver_->take_notices();
    if (!last_notices_.empty()) return std::exchange(last_notices_, {});
    lock.unlock();
    outbox_->save();
    return {};
  }

  void confirm_report() {
    enter().unlock();
    outbox_->confirm();
  }

  std::optional<FitResult> wait(std::optional<double> seconds) {
    auto lock = enter();
    const Stopwatch watch;
    wait_cancellably(changed_, lock, [&] {
      return result_ || failure_ || (seconds && watch.seconds() >= *seconds);
    });
    if (failure_) std::rethrow_exception(failure_);
    return result_;
  }

 private:
  std::unique_lock<std::mutex> enter() {
    if (inherited()) fail<StateError>("a job belongs to the process that started it");
    return std::unique_lock(mutex_);
  }

  void drive() {
    std::unique_lock lock(mutex_);
    std::optional<FitResult> result;
    std::exception_ptr failure;
    try {
      run_event_loop(lock);
      begin_closing(lock);
      FitResult ended;
      driver_->close(ended, stops_);
      result = std::move(ended);
    } catch (const Cancelled&) {
      throw;
    } catch (...) {
      failure = std::current_exception();
      if (lock) begin_closing(lock);
    }
    driver_.reset();
    lock.lock();
    last_status_.state =
        result ? result->status.state : std::string(name_of(train::JobState::kFailed));
    result_ = std::move(result);
    failure_ = failure;
    changed_.notify_all();
  }

  void run_event_loop(std::unique_lock<std::mutex>& lock) {
    for (driver_->poll_once(); !driver_->over(); driver_->poll_once()) {
      if (driver_->has_notices()) changed_.notify_all();
      std::vector<pollfd> watched = driver_->watched();
      lock.unlock();
      wakeup_.wait(std::move(watched), train::Driver::kPollSeconds);
      check_cancelled();
      lock.lock();
    }
  }

  /// From here on only this thread uses the driver, so it needs no lock.
  void begin_closing(std::unique_lock<std::mutex>& lock) {
    closing_ = true;
    last_status_ = driver_->status();
    last_status_.state = name_of(train::JobState::kStopping);
    last_notices_ = driver_->take_notices();
    changed_.notify_all();
    lock.unlock();
  }

  ForkGuard guard_;
  std::atomic<int> stops_ = 0;
  train::WakeupFd wakeup_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<train::Driver> driver_;
  std::shared_ptr<train::ReportOutbox> outbox_;
  bool closing_ = false;
  JobStatus last_status_;
  std::vector<Notice> last_notices_;
  std::optional<FitResult> result_;
  std::exception_ptr failure_;
  ThreadGroup thread_;
};

Job::Job(const ForkServer& server, std::string program, const FitOptions& options)
    : state_(std::make_unique<State>(server.launcher(), std::move(program), options)) {}

Job::Job(const Cluster& cluster, std::string program)
    : state_(std::make_unique<State>(cluster.allocator()->add_run(/*trial=*/false),
                                     std::move(program), cluster.options())) {}

Job::Job(CallingThread& thread, std::string program, const FitOptions& options)
    : state_(std::make_unique<State>(thread.take_launcher(), std::move(program),
                                     CallingThread::adapt(options))) {}

Job::~Job() {
  // The driver's thread does not exist in a forked child, so it must not be joined there.
  if (state_->inherited()) std::ignore = state_.release();
}

void Job::set_capacity(int64_t workers) {
  state_->with_driver([&](train::Driver& driver) { driver.set_capacity(workers); });
}

void Job::kill_worker(int64_t rank) {
  if (!state_->with_driver([&](train::Driver& driver) { driver.kill_worker(rank); })) {
    fail<StateError>("no worker has rank {}: the job has ended", rank);
  }
}

void Job::stop() {
  state_->stop();
}

JobStatus Job::status() const {
  return state_->status();
}

std::vector<Notice> Job::take_notices() {
  return state_->take_notices();
}

void Job::confirm_report() {
  state_->confirm_report();
}

std::optional<FitResult> Job::wait(std::optional<double> seconds) {
  return state_->wait(seconds);
}

}  // namespace headrace
