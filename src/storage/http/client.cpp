#include "storage/http/client.h"

#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>

#include "storage/http/connection.h"
#include "storage/remote/call_guard.h"
#include "storage/remote/shared_clients.h"

namespace headrace::storage {
namespace {

using ConnectionPtr = std::unique_ptr<Connection, GuardedDelete>;

/// Raises the limit on open files, which is usually 1,024. Returns how many connections fit it.
int allow_connections() {
  // A connection takes up to four descriptors, and the program needs some too.
  constexpr rlim_t kShare = 8;
  constexpr rlim_t kWanted = kShare * kMaxRequestsInFlight;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kWanted)
    return kMaxRequestsInFlight;
  limit.rlim_cur = std::min(limit.rlim_max, kWanted);
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::max<rlim_t>(limit.rlim_cur / kShare, 1));
}

}  // namespace

struct HttpClient::Hosts {
  /// A firewall may drop an idle connection without telling either end.
  static constexpr double kMaxIdleSeconds = 30;

  struct Idle {
    std::shared_ptr<Throttle> host;
    ConnectionPtr connection;
    Stopwatch watch;
  };

  std::shared_ptr<Throttle> find(const std::string& origin) {
    // A table of links may name any number of hosts.
    if (std::ssize(throttles) > 2 * kMaxRequestsInFlight)
      std::erase_if(throttles, [](const auto& entry) { return entry.second.use_count() == 1; });
    std::shared_ptr<Throttle>& throttle = throttles[origin];
    if (!throttle) throttle = std::make_shared<Throttle>(max_connections);
    return throttle;
  }

  /// Returns the host's connection that was used last, or null.
  ConnectionPtr take(const std::shared_ptr<Throttle>& host) {
    const auto found = std::ranges::find(idle | std::views::reverse, host, &Idle::host);
    if (found == idle.rend() || found->watch.seconds() >= kMaxIdleSeconds) return nullptr;
    ConnectionPtr connection = std::move(found->connection);
    idle.erase(std::next(found).base());
    return connection;
  }

  /// Returns the connection that has to make room or has long been idle, or null. Closing it needs
  /// no lock.
  ConnectionPtr keep(Idle connection) {
    idle.push_back(std::move(connection));
    if (std::ssize(idle) <= max_connections && idle.front().watch.seconds() < kMaxIdleSeconds)
      return nullptr;
    ConnectionPtr oldest = std::move(idle.front().connection);
    idle.pop_front();
    return oldest;
  }

  int max_connections = allow_connections();
  std::map<std::string, std::shared_ptr<Throttle>> throttles;
  std::deque<Idle> idle;
};

std::shared_ptr<HttpClient> HttpClient::shared(const HttpSettings& settings) {
  return shared_client<HttpClient>(settings.key(),
                                   [&] { return std::make_shared<HttpClient>(settings); });
}

HttpClient::HttpClient(HttpSettings settings)
    : settings_(std::move(settings)), trust_(settings_.ca_file) {}

HttpClient::~HttpClient() = default;

HttpResponse HttpClient::send(const HttpRequest& request) {
  const auto host = hosts_.with([&](Hosts& hosts) { return hosts.find(request.url.origin); });
  Throttle::Slot slot(*host);
  ConnectionPtr connection = hosts_.with([&](Hosts& hosts) { return hosts.take(host); });
  if (!connection) {
    const CallGuard guard;
    connection.reset(new Connection(settings_, trust_));
  }
  HttpResponse response = connection->exchange(request, slot);
  if (response.timed_out) {
    slot.time_out();
  } else if (response.status == 429 || response.status == 503) {
    // The refused request waits all of a long pause by itself, and says so. Others find out anew.
    constexpr double kMaxPauseSeconds = 60;
    slot.refuse(
        std::min({response.retry_after_seconds(), settings_.retry_seconds, kMaxPauseSeconds}));
  } else if (response.status != 0 && response.status < 500) {
    slot.succeed(response.waited_seconds, settings_.request_timeout_seconds);
  }
  connection = hosts_.with([&](Hosts& hosts) { return hosts.keep({host, std::move(connection)}); });
  return response;
}

}  // namespace headrace::storage
