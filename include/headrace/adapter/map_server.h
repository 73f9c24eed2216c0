#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

// The processes of a `MapProgram`, as forks of warm ones. A library server loads what is slow to
// load and common to many functions. It forks a function server for each function, and that forks
// the processes. In a worker, the library server belongs to the worker's `ForkServer`, so that
// other workers and later trials find it.
namespace headrace {

/// Sets the command that starts a library server, in place of `set_map_command`. If a payload
/// begins with '#', its text up to the first null byte becomes one more argument. Functions share a
/// server if that text and the environment are equal.
void set_map_server(std::vector<std::string> command);

/// Equal functions of the datasets that this thread opens from now on share a function server with
/// those opened under the same `scope` in other workers. With an empty one they share with none.
void set_map_scope(std::string scope);

/// What a function server must take from the process that asked for it.
struct MapSetting {
  /// The variables that differ from worker to worker, with no value where they are unset.
  std::map<std::string, std::optional<std::string>> variables;
  std::string folder;
  int payload;  ///< The descriptor of a file. Its offset is shared, and so must not be used.
};

/// Runs `load`, but kills this server if the program that wants it ends meanwhile.
void load_in_map_server(const std::function<void()>& load);

/// Runs a library server, and returns in each function server. In the library server it returns
/// nothing, once it is no longer wanted. `fork` lets an interpreter do the forking.
std::optional<MapSetting> serve_map_functions(const std::function<int64_t()>& fork);

/// Runs a function server likewise. In each process it returns the socket for `serve_map`, which
/// passes an empty payload to its `load`.
std::optional<int> serve_map_processes(const std::function<int64_t()>& fork);

}  // namespace headrace
