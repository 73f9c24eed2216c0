#include "storage/process/nested_servers.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace headrace::storage {
namespace {

/// An idle server waits this long for the next trial, or for the worker that replaces a lost one.
constexpr std::chrono::seconds kNestedServerLinger{60};
constexpr int kIdleCheckMilliseconds = 1000;

}  // namespace

bool NestedServers::forward(const std::string& key, ForkRequest& request) {
  const auto found =
      std::ranges::find_if(servers_, [&](const auto& entry) { return entry.second.key == key; });
  if (found == servers_.end()) return false;
  Server& server = found->second;
  std::vector<int> numbers(request.descriptors.size());
  std::ranges::transform(request.descriptors, numbers.begin(), &FileDescriptor::number);
  if (!send_fork_request(server.socket.number(), numbers, request.servers_passed + 1)) {
    retire(server);
    return false;
  }
  server.requesters.push_back(std::move(request.descriptors[ForkRequest::kExitStatus]));
  return true;
}

void NestedServers::add(const NestedServer& server, pid_t pid, FileDescriptor socket) {
  servers_.emplace(pid, Server{server.key, server.most_idle, std::move(socket), {}, Clock::now()});
}

int NestedServers::watch(std::vector<pollfd>& watched) const {
  bool any_idle = false;
  for (const auto& [pid, server] : servers_) {
    any_idle |= server.requesters.empty();
    for (const FileDescriptor& requester : server.requesters) {
      watched.push_back({requester.number(), POLLRDHUP});
    }
  }
  return any_idle ? kIdleCheckMilliseconds : -1;
}

void NestedServers::update(std::span<const pollfd> results) {
  auto result = results.begin();
  for (auto& [pid, server] : servers_) {
    if (server.requesters.empty()) continue;
    server.last_used = Clock::now();
    for (FileDescriptor& requester : std::exchange(server.requesters, {})) {
      if ((result++)->revents == 0) server.requesters.push_back(std::move(requester));
    }
  }
  retire_idle();
}

void NestedServers::retire(Server& server) {
  shutdown(server.socket.number(), SHUT_RDWR);
  server.key.clear();
}

void NestedServers::retire_idle() {
  std::vector<Server*> idle;
  for (auto& [pid, server] : servers_) {
    if (!server.key.empty() && server.requesters.empty()) idle.push_back(&server);
  }
  std::ranges::sort(idle, std::ranges::greater(), &Server::last_used);
  int64_t kept = 0;
  for (Server* const server : idle) {
    if (kept < server->most_idle && Clock::now() < server->last_used + kNestedServerLinger) {
      ++kept;
    } else {
      retire(*server);
    }
  }
}

void NestedServers::note_exit(pid_t pid, int status) {
  const auto ended = servers_.extract(pid);
  if (ended.empty()) return;
  for (const FileDescriptor& requester : ended.mapped().requesters) {
    // A requester that has no process id yet takes the first packet for one.
    send_status(requester, status);
    send_status(requester, status);
  }
}

void NestedServers::end_all() {
  for (auto& [pid, server] : servers_) {
    retire(server);
    kill(-pid, SIGCONT);
  }
  for (const auto& [pid, server] : servers_) waitpid(pid, nullptr, 0);
}

}  // namespace headrace::storage
