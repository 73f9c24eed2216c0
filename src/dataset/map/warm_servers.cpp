#include "dataset/map/warm_servers.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <mutex>

#include "core/fingerprint.h"
#include "core/ipc/wire.h"
#include "headrace/adapter/map_server.h"
#include "storage/process/fork_loop.h"

namespace headrace::dataset {
namespace {

/// Workers that differ only in these share a library server.
constexpr std::array<std::string_view, 5> kPerWorkerVariables = {
    "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "CUDA_VISIBLE_DEVICES"};

constexpr int64_t kMostIdleLibraryServers = 4;
constexpr int64_t kMostIdleFunctionServers = 16;

std::string_view variable_name(std::string_view entry) {
  return entry.substr(0, entry.find('='));
}

bool is_per_worker(std::string_view entry) {
  return std::ranges::count(kPerWorkerVariables, variable_name(entry)) > 0;
}

/// The library servers that this process has started, by key.
struct LibraryServers {
  /// It is never freed, as threads may outlive statics. A forked child starts with a new one.
  static LibraryServers& instance() {
    static LibraryServers* servers = nullptr;
    [[maybe_unused]] static const int registered = [] {
      const auto renew = [] { servers = new LibraryServers; };
      renew();
      return pthread_atfork(nullptr, nullptr, renew);
    }();
    return *servers;
  }

  std::mutex mutex;
  std::map<std::string, std::weak_ptr<storage::ForkServerProcess>> by_key;
};

/// Returns what a program that was started now would get as this standard stream.
storage::FileDescriptor inherited_stream(int number) {
  const bool inherited = fcntl(number, F_GETFD) == 0;
  const storage::FileDescriptor nothing = storage::FileDescriptor::open("/dev/null", O_WRONLY);
  const int copy = fcntl(inherited ? number : nothing.number(), F_DUPFD_CLOEXEC,
                         storage::kForkRequestSocket + 1);
  if (copy < 0) storage::fail_system_call("pass on", "the standard output");
  return {copy, "the standard output"};
}

}  // namespace

storage::FileDescriptor file_in_memory(std::string_view bytes) {
  const int number = memfd_create("headrace-map", MFD_CLOEXEC);
  if (number < 0) storage::fail_system_call("make", "a file in memory");
  storage::FileDescriptor file(number, "a mapped function in memory");
  file.write(0, std::as_bytes(std::span(bytes)));
  return file;
}

storage::ForkRoute map_route(std::vector<std::string> command, const std::string& function_key,
                             bool shared) {
  std::error_code removed;
  storage::ForkRoute route{.environment = storage::current_environment(),
                           .folder = std::filesystem::current_path(removed)};
  std::vector<std::string> variables = route.environment;
  std::ranges::sort(variables);
  Fingerprint libraries = Fingerprint().add(wire::encode(command));
  Fingerprint function = Fingerprint().add(function_key).add(route.folder);
  for (const std::string& entry : variables)
    (is_per_worker(entry) ? function : libraries).add(entry);
  route.servers = {{libraries.hex(), kMostIdleLibraryServers, std::move(command)},
                   {function.hex(), shared ? kMostIdleFunctionServers : 0}};
  return route;
}

std::shared_ptr<storage::ForkServerProcess> request_map_process(const storage::ForkRoute& route,
                                                                int socket, int exit_status,
                                                                int payload) {
  const storage::FileDescriptor output = inherited_stream(STDOUT_FILENO);
  const storage::FileDescriptor errors = inherited_stream(STDERR_FILENO);
  const storage::FileDescriptor route_file = file_in_memory(wire::encode(route));
  const std::array request = {socket,      output.number(),     errors.number(),
                              exit_status, route_file.number(), payload};
  const std::optional<int> parent = storage::parent_fork_server();
  if (parent && storage::send_fork_request(*parent, request)) return nullptr;

  const storage::NestedServer& first = route.servers.front();
  LibraryServers& servers = LibraryServers::instance();
  std::shared_ptr<storage::ForkServerProcess> server;
  const std::scoped_lock lock(servers.mutex);
  std::erase_if(servers.by_key, [](const auto& entry) { return entry.second.expired(); });
  server = servers.by_key[first.key].lock();
  if (server && storage::send_fork_request(server->socket(), request, 1)) return server;
  server = std::make_shared<storage::ForkServerProcess>(storage::SpawnOptions{
      first.command, route.environment, /*folder=*/"", output.number(), errors.number()});
  servers.by_key[first.key] = server;
  storage::send_fork_request(server->socket(), request, 1);
  return server;
}

}  // namespace headrace::dataset

namespace headrace {

void load_in_map_server(const std::function<void()>& load) {
  storage::load_while_wanted(load);
}

std::optional<MapSetting> serve_map_functions(const std::function<int64_t()>& fork) {
  const std::optional<storage::Forked> forked = storage::serve_forks(fork);
  if (!forked || !forked->route) return std::nullopt;
  MapSetting setting{.folder = forked->route->folder, .payload = forked->descriptor};
  for (const std::string_view name : dataset::kPerWorkerVariables) {
    setting.variables.emplace(name, std::nullopt);
  }
  for (const std::string& entry : forked->route->environment) {
    const std::string name(dataset::variable_name(entry));
    if (dataset::is_per_worker(entry)) setting.variables[name] = entry.substr(name.size() + 1);
  }
  return setting;
}

std::optional<int> serve_map_processes(const std::function<int64_t()>& fork) {
  const std::optional<storage::Forked> forked = storage::serve_forks(fork);
  return forked ? std::optional(forked->descriptor) : std::nullopt;
}

}  // namespace headrace
