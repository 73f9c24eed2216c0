#include <exception>
#include <iostream>
#include <string>

#include "cache.h"
#include "commands.h"
#include "stop_signal.h"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

// Whether the command line stops at a command that only groups others.
bool lacks_subcommand(const CLI::App& command) {
  const auto chosen = command.get_subcommands();
  return chosen.empty() ? !command.get_subcommands(nullptr).empty() : lacks_subcommand(*chosen[0]);
}

const CLI::App& add_cache(CLI::App& program) {
  CLI::App& cache = *program.add_subcommand("cache", "List or clear the host cache");
  cache.add_subcommand("list", "Show the folder, its limit and its entries (the default)");
  cache.require_subcommand(0, 1);
  CLI::App* clear = cache.add_subcommand("clear", "Remove the entries that nothing is using");
  cache.callback([clear] {
    std::cout << (clear->parsed() ? headrace::cli::clear_cache_and_report()
                                  : headrace::cli::cache_listing());
  });
  return cache;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App program("Headrace feeds data-parallel training.", "headrace");
  program.set_version_flag("--version", "headrace " HEADRACE_VERSION);
  program.option_defaults()->always_capture_default();
  program.require_subcommand(0, 1);
  headrace::cli::add_generate(program);
  headrace::cli::add_bench(program);
  const CLI::App& cache = add_cache(program);

  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "headrace: " << error.what() << "; see --help\n";
    return kWrongUsage;
  } catch (const std::exception& error) {
    std::cerr << "headrace: " << error.what() << '\n';
    headrace::cli::raise_stop_signal();
    return kFailure;
  }
  if (!cache.parsed() && lacks_subcommand(program)) {
    std::cerr << program.help();
    return kWrongUsage;
  }
}
