#include "headrace/adapter/shuffle_host.h"

#include <map>
#include <mutex>

#include "core/ipc/wire.h"
#include "loader/split_plan.h"
#include "shuffle/distributed/server.h"

namespace headrace {

class ShuffleHost::State {
 public:
  explicit State(std::string agent) : agent_(std::move(agent)) {}

  Buffer answer(const shuffle::HostRequest& request, shuffle::HostReply& reply) {
    const std::shared_ptr<Hosted> shuffle = find(request);
    if (!shuffle) {
      reply.progress = shuffle::HostReply::Progress::kNeedsSpec;
      return {};
    }
    // Opening a large dataset takes a while, which only one request needs to sit out.
    if (const std::unique_lock opening(shuffle->opening, std::try_to_lock);
        opening && !shuffle->open) {
      shuffle->open_with(agent_);
    }
    if (shuffle->open) return shuffle->scatter->answer(request, reply);
    sleep_cancellably(kCancellationPeriod);
    reply.progress = shuffle::HostReply::Progress::kBusy;
    return {};
  }

  void forget(double idle_seconds) {
    std::vector<std::shared_ptr<Hosted>> forgotten;  // Freed without the lock.
    const std::scoped_lock lock(mutex_);
    std::erase_if(shuffles_, [&](const auto& entry) {
      const Hosted& shuffle = *entry.second;
      const bool idle = shuffle.open ? shuffle.scatter->idle_seconds() >= idle_seconds
                                     : entry.second.use_count() == 1;
      if (idle) forgotten.push_back(entry.second);
      return idle;
    });
  }

 private:
  struct Hosted {
    explicit Hosted(shuffle::ShuffleSpec given) : spec(std::move(given)) {}

    void open_with(const std::string& agent) {
      const std::shared_ptr<const Plan> plan = Dataset::deserialize(spec.dataset).plan();
      const loader::SplitPlan split(*plan, plan->source, spec.skip_bad_rows, spec.seed);
      scatter.emplace(split.early.within(spec.reader_bytes), spec, agent);
      open = true;
    }

    shuffle::ShuffleSpec spec;
    std::mutex opening;
    std::atomic<bool> open = false;
    std::optional<shuffle::ShuffleServer> scatter;
  };

  std::shared_ptr<Hosted> find(const shuffle::HostRequest& request) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = shuffles_.find(request.key); found != shuffles_.end())
      return found->second;
    if (!request.spec) return nullptr;
    return shuffles_[request.key] = std::make_shared<Hosted>(*request.spec);
  }

  std::string agent_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Hosted>> shuffles_;
};

ShuffleHost::ShuffleHost(std::string agent) : state_(std::make_unique<State>(std::move(agent))) {}

ShuffleHost::~ShuffleHost() = default;

ShuffleHost::Answer ShuffleHost::answer(std::string_view request) {
  shuffle::HostReply reply;
  Buffer body;
  try {
    body = state_->answer(wire::decode<shuffle::HostRequest>(request), reply);
  } catch (const std::exception&) {
    std::tie(reply.status, reply.failure) = current_failure_message();
  }
  return {wire::encode(reply), std::move(body)};
}

void ShuffleHost::forget(double idle_seconds) {
  state_->forget(idle_seconds);
}

}  // namespace headrace
