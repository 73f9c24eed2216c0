#include "tune/trial_run.h"

#include <utility>

#include "train/driver/driver.h"

namespace headrace::tune {

TrialRun::TrialRun(std::shared_ptr<Launcher> launcher, std::string program, FitOptions options,
                   train::TrialOptions trial_options, const train::WakeupFd& wakeup)
    : search_wakeup_(wakeup) {
  thread_.start("hr-trial", [this, launcher = std::move(launcher), program = std::move(program),
                             options = std::move(options),
                             trial_options = std::move(trial_options)]() mutable {
    try {
      drive(std::move(launcher), std::move(program), options, std::move(trial_options));
    } catch (const Cancelled&) {
      throw;
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      update_.vacated = true;
      update_.result.emplace();
      update_.error = error.what();
    }
    search_wakeup_.notify();
  });
}

void TrialRun::drive(std::shared_ptr<Launcher> launcher, std::string program,
                     const FitOptions& options, train::TrialOptions trial_options) {
  const Stopwatch watch;
  train::Driver driver(std::move(launcher), std::move(program), options, std::move(trial_options));
  for (int stops = 0;; wakeup_.wait(driver.watched(), train::Driver::kPollSeconds)) {
    check_cancelled();
    for (; stops < stops_; ++stops) {
      // If the scheduler has already stopped the trial, another stop would skip the checkpoint.
      if (stops > 0 || driver.state() != train::JobState::kStopping) driver.stop();
    }
    driver.poll_once();
    const bool over = driver.over();
    const std::scoped_lock lock(mutex_);
    update_.outbox = driver.outbox();
    update_.latest = driver.status().metrics;
    update_.seconds = watch.seconds();
    update_.vacated = over;
    // Notices stay in the driver's bounded queue until the search has taken the previous ones.
    if (update_.notices.empty() || over) {
      for (Notice& notice : driver.take_notices()) update_.notices.push_back(std::move(notice));
    }
    if (over || !update_.notices.empty()) search_wakeup_.notify();
    if (over) break;
  }
  FitResult result;
  std::optional<std::string> error;
  try {
    driver.close(result, stops_);
  } catch (const TrainingError& failure) {
    error = failure.what();
  }
  const std::scoped_lock lock(mutex_);
  update_.result = std::move(result);
  update_.error = std::move(error);
}

void TrialRun::stop() {
  ++stops_;
  wakeup_.notify();
}

TrialRun::Update TrialRun::take_update() {
  const std::scoped_lock lock(mutex_);
  return {.notices = std::exchange(update_.notices, {}),
          .outbox = update_.outbox,
          .latest = update_.latest,
          .vacated = update_.vacated,
          .seconds = update_.seconds,
          .result = std::exchange(update_.result, std::nullopt),
          .error = update_.error};
}

}  // namespace headrace::tune
