#include "tune/trial_run.h"

#include <utility>

#include "train/driver/driver.h"

namespace headrace::tune {

TrialRun::TrialRun(std::shared_ptr<Launcher> launcher, std::string program, FitOptions options,
                   train::TrialOptions terms, const train::WakeupFd& doorbell)
    : search_doorbell_(doorbell) {
  thread_.start("hr-trial", [this, launcher = std::move(launcher), program = std::move(program),
                             options = std::move(options), terms = std::move(terms)]() mutable {
    try {
      drive(std::move(launcher), std::move(program), options, std::move(terms));
    } catch (const Cancelled&) {
      throw;
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      news_.vacated = true;
      news_.result.emplace();
      news_.error = error.what();
    }
    search_doorbell_.ring();
  });
}

void TrialRun::drive(std::shared_ptr<Launcher> launcher, std::string program,
                     const FitOptions& options, train::TrialOptions terms) {
  const Stopwatch watch;
  train::Driver driver(std::move(launcher), std::move(program), options, std::move(terms));
  for (int stops = 0;; doorbell_.wait(driver.watched(), train::Driver::kTurnSeconds)) {
    check_cancelled();
    for (; stops < stops_; ++stops) {
      // After the scheduler's stop this would count as a second, which skips the checkpoint.
      if (stops > 0 || driver.status().state != "stopping") driver.stop();
    }
    driver.turn();
    const bool over = driver.over();
    const std::scoped_lock lock(mutex_);
    news_.latest = driver.status().metrics;
    news_.seconds = watch.seconds();
    news_.vacated = over;
    // What is not taken stays with the driver, which bounds it.
    if (news_.notices.empty() || over) {
      for (Notice& notice : driver.take_notices()) news_.notices.push_back(std::move(notice));
    }
    if (over || !news_.notices.empty()) search_doorbell_.ring();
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
  news_.result = std::move(result);
  news_.error = std::move(error);
}

void TrialRun::stop() {
  ++stops_;
  doorbell_.ring();
}

TrialRun::News TrialRun::take_news() {
  const std::scoped_lock lock(mutex_);
  return {std::exchange(news_.notices, {}),          news_.latest, news_.vacated, news_.seconds,
          std::exchange(news_.result, std::nullopt), news_.error};
}

}  // namespace headrace::tune
