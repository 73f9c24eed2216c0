#pragma once

#include <CLI/CLI.hpp>

// Each function adds a subcommand, whose callback does the work and throws if it fails.
namespace headrace::cli {

void add_bench(CLI::App& program);
void add_generate(CLI::App& program);

}  // namespace headrace::cli
