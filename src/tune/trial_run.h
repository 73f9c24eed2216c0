#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/thread/cancellation.h"
#include "headrace/job.h"
#include "train/driver/trial_options.h"
#include "train/ipc/wakeup_fd.h"
#include "train/launch/launcher.h"

namespace headrace::tune {

/// One stretch of one trial: a job that is opened, driven and closed on a thread of its own, so
/// that no trial's storage holds another up. Destroying it kills its workers.
class TrialRun {
 public:
  struct News {
    std::vector<Notice> notices;
    Metrics latest;
    bool vacated = false;  ///< Its workers are gone, so another trial can have its slot.
    double seconds = 0;    ///< Until then.

    std::optional<FitResult> result;  ///< In the end.
    std::optional<std::string> error;
  };

  /// It rings `doorbell`, which outlives it, when it has news.
  TrialRun(std::shared_ptr<Launcher> launcher, std::string program, FitOptions options,
           train::TrialOptions terms, const train::WakeupFd& doorbell);

  /// As `Job::stop`.
  void stop();
  News take_news();

 private:
  void drive(std::shared_ptr<Launcher> launcher, std::string program, const FitOptions& options,
             train::TrialOptions terms);

  const train::WakeupFd& search_doorbell_;
  train::WakeupFd doorbell_;
  std::atomic<int> stops_ = 0;
  std::mutex mutex_;
  News news_;
  ThreadGroup thread_;
};

}  // namespace headrace::tune
