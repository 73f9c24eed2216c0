#pragma once

#include <sched.h>
#include <semaphore.h>

#include <functional>
#include <thread>
#include <utility>

namespace headrace::train::simulation {

/// A thread that runs only while its owner waits for it, so that the operating system's scheduling
/// changes nothing. Its body must have ended before it is destroyed.
class TurnThread {
 public:
  explicit TurnThread(std::function<void()> body)
      : thread_([this, body = std::move(body)] {
          own_turn_.wait();
          body();
          ended_ = true;
          owners_turn_.post();
        }) {}

  /// Runs the body until it yields or ends.
  void resume() {
    own_turn_.post();
    owners_turn_.wait();
  }

  /// The body calls this. It returns at the next `resume`.
  void yield() {
    owners_turn_.post();
    own_turn_.wait();
  }

  [[nodiscard]] bool ended() const { return ended_; }

 private:
  /// The standard semaphore spins before it sleeps, which only delays the other thread.
  class Semaphore {
   public:
    Semaphore() { sem_init(&count_, 0, 0); }
    ~Semaphore() { sem_destroy(&count_); }
    Semaphore(const Semaphore&) = delete;
    Semaphore& operator=(const Semaphore&) = delete;

    void post() { sem_post(&count_); }
    void wait() {
      while (sem_wait(&count_) != 0) continue;
    }

   private:
    sem_t count_{};
  };

  Semaphore own_turn_;
  Semaphore owners_turn_;
  bool ended_ = false;
  std::jthread thread_;
};

/// Keeps this thread, and those that it starts, on one CPU. A turn then passes without waking
/// another CPU, which is several times faster.
class OnOneCpu {
 public:
  OnOneCpu() {
    sched_getaffinity(0, sizeof before_, &before_);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  ~OnOneCpu() { sched_setaffinity(0, sizeof before_, &before_); }
  OnOneCpu(const OnOneCpu&) = delete;
  OnOneCpu& operator=(const OnOneCpu&) = delete;

 private:
  cpu_set_t before_{};
};

}  // namespace headrace::train::simulation
