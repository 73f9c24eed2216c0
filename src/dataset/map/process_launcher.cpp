#include "dataset/map/process_launcher.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/ipc/socket_messages.h"
#include "dataset/logical/plan_json.h"
#include "dataset/map/call.h"
#include "dataset/map/warm_servers.h"
#include "headrace/adapter/map_server.h"

namespace headrace::dataset {
namespace {

static_assert(kMapSocket == storage::kForkRequestSocket);

/// How long a process that has failed may take to exit by itself.
constexpr std::chrono::milliseconds kMapExitGrace{500};

/// How long a function server may take to report that it has killed a process.
constexpr std::chrono::milliseconds kMapKillReport{5000};

struct MapCommand {
  std::vector<std::string> words;
  bool starts_server = false;
};

MapCommand& map_command() {
  static auto* const command = new MapCommand;  // Threads may outlive statics.
  return *command;
}

thread_local std::string map_scope;

class SpawnedChild : public MapChild {
 public:
  explicit SpawnedChild(int socket)
      : id_(storage::spawn({.command = map_command().words, .output = STDOUT_FILENO}, socket)) {}
  SpawnedChild(const SpawnedChild&) = delete;
  SpawnedChild& operator=(const SpawnedChild&) = delete;
  ~SpawnedChild() override { end({}); }

  std::optional<int> wait_status() override { return end(kMapExitGrace); }

 private:
  int end(std::chrono::milliseconds grace) {
    constexpr std::chrono::milliseconds kPeriod{5};
    int status = 0;
    const pid_t id = std::exchange(id_, 0);
    if (id == 0 || guard_.forked()) return status;
    for (; grace.count() > 0; grace -= kPeriod) {
      if (waitpid(id, &status, WNOHANG) != 0) return status;
      std::this_thread::sleep_for(kPeriod);
    }
    kill(id, SIGKILL);
    while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
  }

  pid_t id_;
  ForkGuard guard_;
};

class ForkedChild : public MapChild {
 public:
  /// Waits for the fork, cancellably.
  ForkedChild(storage::FileDescriptor exit_status,
              std::shared_ptr<storage::ForkServerProcess> server)
      : server_(std::move(server)), exit_status_(std::move(exit_status)) {
    await_message(exit_status_.number());
    if (!receive({})) {
      fail<Error>(
          "a process of map() could not be started; the limit on processes, open files or memory "
          "may be reached. With processes=0 the function runs in this process");
    }
  }
  ForkedChild(const ForkedChild&) = delete;
  ForkedChild& operator=(const ForkedChild&) = delete;
  ~ForkedChild() override {
    if (!ended_ && !guard_.forked()) end({});
  }

  std::optional<int> wait_status() override { return end(kMapExitGrace); }

 private:
  std::optional<int> end(std::chrono::milliseconds grace) {
    ended_ = true;
    if (const std::optional<int> status = receive(grace)) return status;
    shutdown(exit_status_.number(), SHUT_WR);
    return receive(kMapKillReport);
  }

  [[nodiscard]] std::optional<int> receive(std::chrono::milliseconds limit) const {
    pollfd readable{exit_status_.number(), POLLIN, 0};
    while (poll(&readable, 1, static_cast<int>(limit.count())) < 0 && errno == EINTR) {
    }
    int number = 0;
    const ssize_t count = recv(exit_status_.number(), &number, sizeof number, MSG_DONTWAIT);
    return count > 0 ? std::optional(number) : std::nullopt;
  }

  std::shared_ptr<storage::ForkServerProcess> server_;
  storage::FileDescriptor exit_status_;
  ForkGuard guard_;
  bool ended_ = false;
};

}  // namespace

MapLauncher::MapLauncher(std::string spec) : spec_(std::move(spec)), scope_(map_scope) {}

std::unique_ptr<MapChild> MapLauncher::launch(const storage::FileDescriptor& socket) {
  if (map_command().words.empty()) {
    fail<StateError>("this dataset maps a function that only Python can run");
  }
  if (map_command().starts_server) return fork(socket);
  return std::make_unique<SpawnedChild>(socket.number());
}

void MapLauncher::move_payload_to_file() {
  auto spec = from_json<MapSpec>(Json::from_cbor(spec_));
  const std::string bytes = std::exchange(spec.payload, {});
  const auto hash = static_cast<int64_t>(hash_bytes(cell_of(bytes)));
  payload_ = {file_in_memory(bytes),
              bytes.starts_with('#') ? bytes.substr(0, bytes.find('\0')) : "",
              scope_.empty() ? random_fingerprint() : Fingerprint().add(scope_).add(hash).hex()};
  std::string(to_cbor(to_json(spec))).swap(spec_);
}

std::unique_ptr<MapChild> MapLauncher::fork(const storage::FileDescriptor& socket) {
  if (!payload_) move_payload_to_file();
  std::vector<std::string> command = map_command().words;
  command.push_back(payload_->preamble);
  const storage::ForkRoute route = map_route(std::move(command), payload_->key, !scope_.empty());
  auto [ours, theirs] = storage::socket_pair(SOCK_SEQPACKET);
  ours.withhold_from_children();
  // This end is closed before the wait, so that the loss of the server ends that wait.
  auto server = request_map_process(route, socket.number(),
                                    storage::FileDescriptor(std::move(theirs)).number(),
                                    payload_->file.number());
  return std::make_unique<ForkedChild>(std::move(ours), std::move(server));
}

}  // namespace headrace::dataset

namespace headrace {

void set_map_command(std::vector<std::string> command) {
  dataset::map_command() = {std::move(command)};
}

void set_map_server(std::vector<std::string> command) {
  dataset::map_command() = {std::move(command), /*starts_server=*/true};
}

void set_map_scope(std::string scope) {
  dataset::map_scope = std::move(scope);
}

}  // namespace headrace
