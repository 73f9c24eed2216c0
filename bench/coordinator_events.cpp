// Times the coordinator on a job that keeps losing and replacing workers. It decides after every
// single event, which is its worst case: a driver decides once for all the events that it finds.
//
// Usage: coordinator_events WORKERS EVENTS

#include <cstdio>
#include <deque>
#include <span>
#include <string>

#include "core/stopwatch.h"
#include "train/driver/coordinator.h"

namespace {

using namespace headrace;  // NOLINT(google-build-using-namespace)

class Job {
 public:
  explicit Job(const FitOptions& options) : coordinator_(options, options.max_workers, 1) {}

  /// Regroups, receives a heartbeat from each worker, and loses one.
  void round() {
    decide();
    for (; !idle_.empty(); idle_.pop_front()) {
      train::message::Idle idle;
      if (const auto version = idle_.front().second)
        idle.holdings.push_back({*version, {}, version});
      coordinator_.idle(idle_.front().first, idle);
      decide();
    }
    const std::vector<train::WorkerId> group = coordinator_.group();
    coordinator_.attached(group.at(0));
    ++steps_;
    for (const train::WorkerId worker : group) {
      coordinator_.heartbeat(worker, {.activity = steps_, .steps = steps_});
      decide();
    }
    coordinator_.lost(group[steps_ % group.size()], "was killed");
  }

  [[nodiscard]] int64_t events() const { return events_; }

 private:
  void decide() {
    for (const train::Command& command :
         coordinator_.decide(1e-6 * static_cast<double>(++events_))) {
      if (const auto* launch = std::get_if<train::command::Launch>(&command)) {
        idle_.emplace_back(launch->worker, std::nullopt);
      } else if (const auto* abort = std::get_if<train::command::Send>(&command)) {
        idle_.emplace_back(abort->worker, train::StateVersion{.steps = steps_});
      }
    }
  }

  train::Coordinator coordinator_;
  std::deque<std::pair<train::WorkerId, std::optional<train::StateVersion>>> idle_;
  int64_t steps_ = 0;
  int64_t events_ = 0;
};

}  // namespace

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  const std::span arguments(words, count);
  if (count != 3) return 2;
  FitOptions options;
  options.min_workers = options.max_workers = std::stoll(arguments[1]);
  options.max_failures = std::stoll(arguments[2]);
  Job job(options);
  const Stopwatch watch;
  while (job.events() < options.max_failures) job.round();
  std::printf("{\"events\": %ld, \"seconds\": %f}\n", job.events(), watch.seconds());
}
