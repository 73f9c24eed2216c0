#include "core/thread/io_task.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <system_error>
#include <utility>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "core/thread/fork_guard.h"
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
      std::thread([this] { serve(); }).detach();
      ++threads_;
      ++idle_;
    } catch (const std::system_error& error) {
      if (threads_ > 0) return;
      fail<IoError>("cannot start a thread ({}); raise the limit on processes", error.what());
    }
  }

  void serve() {
    pthread_setname_np(pthread_self(), "hr-network");
    io_thread = true;
    // A write to a connection that was reset must fail, not end the process.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);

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
  // Hundreds of threads wait here. Waking them at the usual period would cost more than their
  // requests.
  while (!state_->ended.wait_for(lock, 10 * kCancellationPeriod, [this] { return state_->done; })) {
    lock.unlock();
    check_cancelled();
    lock.lock();
  }
  if (state_->failure) std::rethrow_exception(state_->failure);
}

bool on_io_thread() {
  return io_thread;
}

void run_interruptible(std::function<void()> call) {
  if (on_io_thread()) {
    call();
  } else {
    IoTask(std::move(call)).wait();
  }
}

}  // namespace headrace::inline core
