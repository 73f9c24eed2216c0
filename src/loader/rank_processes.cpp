#include "loader/rank_processes.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace headrace::loader {
namespace {

/// Returns an empty text if the process has ended, or if we may not read its file.
std::string process_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

pid_t parent_of(const std::filesystem::path& process) {
  // The file starts with "pid (name) state parent", and the name can hold any character.
  const std::string status = process_file(process / "stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  return fields >> state >> parent ? parent : -1;
}

std::string command_without_numbers(const std::filesystem::path& process) {
  std::string command = process_file(process / "cmdline");
  std::erase_if(command, [](char letter) { return letter >= '0' && letter <= '9'; });
  return command;
}

/// Returns the LOCAL_RANK that a process was started with, or 0 if it had none.
int32_t first_local_rank(const std::filesystem::path& process) {
  constexpr std::string_view kStart = "LOCAL_RANK=";
  std::istringstream variables(process_file(process / "environ"));
  int32_t rank = 0;
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (!variable.starts_with(kStart)) continue;
    std::from_chars(variable.data() + kStart.size(), variable.data() + variable.size(), rank);
  }
  return rank;
}

}  // namespace

int64_t count_rank_processes() {
  const std::string own_command = command_without_numbers("/proc/self");
  int64_t alike = 0;
  int64_t last_rank = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator it("/proc", error), end; it != end;
       it.increment(error)) {
    const std::filesystem::path& process = it->path();
    if (process.filename().native().find_first_not_of("0123456789") != std::string::npos) continue;
    const pid_t parent = parent_of(process);
    const bool sibling = parent == getppid() && command_without_numbers(process) == own_command;
    if (sibling) ++alike;
    if (sibling || parent == getpid())
      last_rank = std::max<int64_t>(last_rank, first_local_rank(process));
  }
  return std::max(alike, last_rank + 1);
}

}  // namespace headrace::loader
