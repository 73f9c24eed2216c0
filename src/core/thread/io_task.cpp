#include "core/thread/io_task.h"

#include <atomic>
#include <deque>
#include <utility>

#include "core/thread/cancellation.h"
#include "core/thread/fork_guard.h"
#include "core/thread/network_thread.h"
#include "headrace/error.h"
#include "headrace/interrupt.h"

namespace headrace::inline core {

struct IoTask::State {
  void run() {
    std::exception_ptr error;
    try {
      const InterruptScope scope([this] {
        if (abandoned) throw Cancelled();
      });
      check_cancelled();
      work();
    } catch (...) {
      error = std::current_exception();
    }
    work = nullptr;
    {
      const std::scoped_lock lock(mutex);
      failure = std::move(error);
      done = true;
    }
    ended.notify_all();
  }

  std::function<void()> work;
  std::atomic<bool> abandoned = false;
  std::mutex mutex;
  std::condition_variable ended;
  bool done = false;
  std::exception_ptr failure;
};

namespace {

thread_local bool io_thread = false;

/// Starts threads when there is work for them. A thread ends after it has been idle for a while.
class Pool {
 public:
  /// The pool is never freed, because its threads are detached. A forked child gets a new one.
  static Pool& instance() {
    static std::atomic<Pool*> current = new Pool;
    Pool* pool = current;
    if (!pool->guard_.forked()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  void submit(std::shared_ptr<IoTask::State> task) {
    std::unique_lock lock(mutex_);
    if (std::ssize(queue_) >= idle_ && threads_ < kMaxIoThreads) add_thread();
    queue_.push_back(std::move(task));
    lock.unlock();
    queued_.notify_one();
  }

 private:
  void add_thread() {
    try {
      start_network_thread([this] { serve(); });
      ++threads_;
      ++idle_;
    } catch (const IoError&) {
      if (threads_ == 0) throw;
    }
  }

  void serve() {
    io_thread = true;
    constexpr std::chrono::seconds kIdleTime{10};
    std::unique_lock lock(mutex_);
    while (queued_.wait_for(lock, kIdleTime, [this] { return !queue_.empty(); })) {
      auto task = std::move(queue_.front());
      queue_.pop_front();
      --idle_;
      lock.unlock();
      std::exchange(task, nullptr)->run();
      lock.lock();
      ++idle_;
    }
    --idle_;
    --threads_;
  }

  ForkGuard guard_;
  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<std::shared_ptr<IoTask::State>> queue_;
  int threads_ = 0;
  int idle_ = 0;
};

}  // namespace

IoTask::IoTask(std::function<void()> work) : state_(std::make_shared<State>()) {
  state_->work = std::move(work);
  Pool::instance().submit(state_);
}

IoTask::~IoTask() {
  state_->abandoned = true;
}

void IoTask::wait() const {
  std::unique_lock lock(state_->mutex);
  const auto is_done = [this] { return state_->done; };
  wait_cancellably(state_->ended, lock, is_done, kNetworkCancellationPeriod);
  if (state_->failure) std::rethrow_exception(state_->failure);
}

void run_interruptible(std::function<void()> call) {
  if (io_thread) {
    call();
  } else {
    IoTask(std::move(call)).wait();
  }
}

}  // namespace headrace::inline core
