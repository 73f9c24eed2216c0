#include "train/cluster/node_link.h"

#include <sys/resource.h>

#include "core/thread/cancellation.h"

namespace headrace {
namespace {

/// An agent answers several times a second, but one without workers may be slow while it starts.
constexpr double kIdleLeaseSeconds = 60;

}  // namespace

class NodeRelay::State {
 public:
  explicit State(const ForkServer& server)
      : tunnel([launcher = server.launcher()] { return launcher->launch(0); }) {
    watchdog_.start("hr-lease", [this] {
      while (true) {
        sleep_cancellably(std::chrono::milliseconds(100));
        tunnel.end_leases_within(silence.seconds());
      }
    });
  }

  train::Tunnel tunnel;
  train::Silence silence;

 private:
  ThreadGroup watchdog_;
};

NodeRelay::NodeRelay(const ForkServer& server) : state_(std::make_unique<State>(server)) {}

NodeRelay::~NodeRelay() = default;

void NodeRelay::give(std::string_view bytes) {
  state_->silence.end();
  state_->tunnel.give(bytes);
}

std::string NodeRelay::take(double seconds) {
  state_->silence.end();
  return state_->tunnel.take(seconds);
}

NodeLink::NodeLink(std::string agent, std::string address) : state_(std::make_shared<State>()) {
  state_->agent = std::move(agent);
  state_->address = std::move(address);
  // Each worker takes eight descriptors here, and the usual limit is a thousand.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void NodeLink::give(std::string_view bytes) const {
  state_->silence.end();
  state_->tunnel.give(bytes);
}

std::string NodeLink::take(double seconds) const {
  return state_->tunnel.take(seconds);
}

bool NodeLink::overdue() const {
  const double seconds = state_->silence.seconds();
  return seconds > state_->tunnel.shortest_lease().value_or(kIdleLeaseSeconds);
}

void NodeLink::close() const {
  // This is set first, so that the node's bundles are not offered to replace its lost workers.
  state_->closed = true;
  state_->tunnel.close();
}

bool NodeLink::closed() const {
  return state_->closed;
}

}  // namespace headrace
