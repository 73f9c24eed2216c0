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
#include "train/run/report_outbox.h"

namespace headrace::tune {

/// Runs one trial until it ends or pauses. The run is opened, driven and closed on a thread of its
/// own, so that one trial's slow storage does not delay another. Destroying it kills its workers.
class TrialRun {
 public:
  struct Update {
    std::vector<Notice> notices;
    std::shared_ptr<train::ReportOutbox> outbox;  ///< It is set before there is any notice.
    Metrics latest;
    bool vacated = false;  ///< Its workers are gone, so another trial can have its slot.
    double seconds = 0;    ///< How long its workers have run.

    std::optional<FitResult> result;  ///< Set once the run has been closed.
    std::optional<std::string> error;
  };

  /// Notifies `wakeup` when there is an update. `wakeup` must outlive this object.
  TrialRun(std::shared_ptr<Launcher> launcher, std::string program, FitOptions options,
           train::TrialOptions trial_options, const train::WakeupFd& wakeup);

  /// As `Job::stop`.
  void stop();
  Update take_update();

 private:
  void drive(std::shared_ptr<Launcher> launcher, std::string program, const FitOptions& options,
             train::TrialOptions trial_options);

  const train::WakeupFd& search_wakeup_;
  train::WakeupFd wakeup_;
  std::atomic<int> stops_ = 0;
  std::mutex mutex_;
  Update update_;
  ThreadGroup thread_;
};

}  // namespace headrace::tune
