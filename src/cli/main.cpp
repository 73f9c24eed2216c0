#include <exception>
#include <iostream>
#include <string>

#include "commands.h"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

// Whether the command line stops at a command that only groups others.
bool lacks_subcommand(const CLI::App& command) {
  const auto chosen = command.get_subcommands();
  return chosen.empty() ? !command.get_subcommands(nullptr).empty() : lacks_subcommand(*chosen[0]);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App program("Headrace feeds data-parallel training.", "headrace");
  program.set_version_flag("--version", "headrace " HEADRACE_VERSION);
  program.option_defaults()->always_capture_default();
  program.require_subcommand(0, 1);
  headrace::cli::add_generate(program);

  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "headrace: " << error.what() << "; see --help\n";
    return kWrongUsage;
  } catch (const std::exception& error) {
    std::cerr << "headrace: " << error.what() << '\n';
    return kFailure;
  }
  if (lacks_subcommand(program)) {
    std::cerr << program.help();
    return kWrongUsage;
  }
}
