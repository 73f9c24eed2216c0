#include "headrace/adapter/program.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "core/environment.h"
#include "core/ipc/wire.h"
#include "train/checkpoint/checkpoint.h"

namespace headrace {
namespace {

constexpr std::string_view kServerFlag = "--headrace-fork-server";

}  // namespace

ForkServer fork_server_of_this_program(int argc, char** argv, const WorkerProgram& program) {
  std::vector<std::string> command(argv, argv + argc);
  if (command.empty() || command.back() != kServerFlag) {
    command.resize(std::max<size_t>(command.size(), 1));
    command.front() = std::filesystem::read_symlink("/proc/self/exe");
    command.emplace_back(kServerFlag);
    return ForkServer(std::move(command));
  }
  const std::optional<int> descriptor = ForkServer::serve([] { return fork(); });
  if (descriptor) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    run_worker(*descriptor, program);
  }
  fflush(nullptr);
  _exit(0);
}

std::string pack(const Assignment& assignment) {
  return wire::encode(assignment.config) + wire::encode(assignment.trial);
}

Assignment unpack_assignment(std::string_view program) {
  Assignment assignment;
  wire::Reader reader(program);
  reader(assignment.config, assignment.trial);
  return assignment;
}

void print(const Notice& notice) {
  std::FILE* const stream = notice.kind == Notice::Kind::kOutput ? stdout : stderr;
  const bool warning = notice.kind == Notice::Kind::kWarning;
  const std::string text = warning ? "headrace: " + notice.text + '\n' : notice.text;
  fwrite(text.data(), 1, text.size(), stream);
  fflush(stream);
}

}  // namespace headrace
