#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/adapter/worker.h"
#include "headrace/job.h"

/// The parts that "headrace/fit.h" is built from, for a C++ program that is its own worker.
namespace headrace {

/// Starts this program again as a fork server, with the same arguments and one more. In that copy
/// the call never returns: its children run `program`.
ForkServer fork_server_of_this_program(int argc, char** argv, const WorkerProgram& program);

struct Assignment {
  Metrics config;
  std::optional<int64_t> trial;
};

std::string pack(const Assignment& assignment);
Assignment unpack_assignment(std::string_view program);

/// Writes a notice to standard output or standard error.
void print(const Notice& notice);

}  // namespace headrace
