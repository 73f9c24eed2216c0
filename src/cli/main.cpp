#include <exception>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "cache.h"
#include "commands.h"
#include "headrace/report.h"
#include "inspect.h"
#include "output_file.h"
#include "python_layer.h"
#include "stop_signal.h"
#include "whole_number.h"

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

void add_text_flags(CLI::App& command, headrace::CsvOptions& text) {
  const auto set_types = [&text](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const size_t mark = pair.rfind('=');
      if (mark == std::string::npos)
        throw CLI::ValidationError("--types", pair + " is not COLUMN=TYPE");
      text.types[pair.substr(0, mark)] = pair.substr(mark + 1);
    }
  };
  command.add_option("--encoding", text.encoding, "CSV, JSON, text: such as cp1252 or utf-16");
  command
      .add_option_function<std::vector<std::string>>(
          "--types", set_types, "CSV, JSON: such as zip=string; repeat it for more columns")
      ->allow_extra_args(false)
      ->type_name("COLUMN=TYPE");
  command.add_option("--separator", text.separator, R"(CSV: one character, or \t for a tab)")
      ->transform([](const std::string& given) { return given == R"(\t)" ? "\t" : given; });
  command.add_option("--decimal", text.decimal, "CSV: the decimal mark, '.' or ','");
  command
      .add_option("--null-values", text.null_values,
                  "CSV: a cell that is a null; repeat it for more")
      ->allow_extra_args(false);
  headrace::cli::add_whole_number(command, "--skip-rows", text.skip_rows,
                                  "CSV: the lines above the header");
  command.add_option("--header", text.header, "CSV: whether the first line names the columns")
      ->type_name("true|false");
  command.add_option("--quoting", text.quoting, "CSV: whether quotes enclose cells")
      ->type_name("true|false");
}

void add_inspect(CLI::App& program) {
  using headrace::cli::add_whole_number;
  CLI::App& command = *program.add_subcommand(
      "inspect", "Show what a dataset holds, and what it takes to shuffle it");
  const auto settings = std::make_shared<headrace::cli::InspectSettings>();
  command
      .add_option("path", settings->read.path,
                  "A file, folder, glob or brace pattern; local, s3://, gs://, hf:// or a URL")
      ->required();
  command.add_option("--format", settings->read.format,
                     headrace::cli::format_choices() + "; by default as the files suggest");
  add_text_flags(command, settings->read.text);
  add_whole_number(command, "--batch-size", settings->batch_size,
                   "Rows in a batch, for the memory figures");
  command.add_flag("--verify", settings->verify, "Read every row, and list the bad ones");
  add_whole_number(command, "--max-listed", settings->max_listed,
                   "The maximum number of bad rows to list");
  CLI::Option* const preview = command.add_flag_callback(
      "--preview",
      [settings] { settings->preview_file = settings->preview_file.value_or("preview.png"); },
      "Save a sheet of images: each one's centre, then random crops and flips");
  command
      .add_option("-o,--output", settings->preview_file,
                  "The sheet's .png or .jpg file [preview.png]")
      ->needs(preview);
  command
      .add_option("--preview-column", settings->preview_column,
                  "By default the first that holds images")
      ->needs(preview);
  add_whole_number(command, "--preview-images", settings->preview.images, "Rows of the sheet")
      ->needs(preview);
  add_whole_number(command, "--preview-size", settings->preview.size, "Each picture's side")
      ->needs(preview);
  add_whole_number(command, "--seed", settings->preview.seed, "Of the sheet's sample and crops")
      ->needs(preview);
  command.callback([settings] { headrace::cli::inspect(*settings); });
}

void add_report(CLI::App& program) {
  CLI::App& command =
      *program.add_subcommand("report", "Write one HTML page about a run or a search");
  const auto run = std::make_shared<std::string>();
  const auto output = std::make_shared<std::string>("report.html");
  command.add_option("run", *run, "The folder that was its storage; local, s3:// or gs://")
      ->required();
  command.add_option("-o,--output", *output, "A local file");
  command.callback(
      [run, output] { headrace::cli::write_output(*output, headrace::report_page(*run)); });
}

/// Adds a command that Python implements. Python parses all its arguments, including --help.
void add_demo(CLI::App& program) {
  CLI::App& command =
      *program.add_subcommand("demo", "Train on Fashion-MNIST with two workers, and kill one");
  command.prefix_command()->set_help_flag();
  command.callback(
      [&command] { headrace::cli::become_python("headrace.demo.__main__", command.remaining()); });
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App program("Headrace feeds data-parallel training.", "headrace");
  program.set_version_flag("--version", "headrace " HEADRACE_VERSION);
  program.option_defaults()->always_capture_default();
  program.require_subcommand(0, 1);
  add_demo(program);
  add_inspect(program);
  add_report(program);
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
