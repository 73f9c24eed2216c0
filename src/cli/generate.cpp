#include "headrace/generate.h"

#include <iostream>
#include <memory>
#include <string>

#include "commands.h"
#include "table_flags.h"
#include "whole_number.h"

namespace headrace::cli {
namespace {

template <typename Options>
struct Request {
  std::string folder;
  Options options;
};

template <typename Options>
void add_shared_options(CLI::App& command, Request<Options>& request) {
  command.add_option("--data-dir", request.folder, "Where to write")
      ->required()
      ->type_name("FOLDER");
  add_whole_number(command, "--seed", request.options.seed, "The same seed gives the same files");
  add_whole_number(command, "--threads", request.options.threads, "0 for one per CPU");
}

void add_table(CLI::App& generate) {
  CLI::App& command = *generate.add_subcommand("table", "A Parquet table like a click log");
  const auto request = std::make_shared<Request<SyntheticTable>>();
  add_shared_options(command, *request);
  add_table_flags(command, request->options);
  command.callback([request] {
    const auto paths = generate_table(request->folder, request->options);
    std::cout << "Wrote " << request->options.num_rows << " rows in " << paths.size()
              << " files to " << request->folder << '\n';
  });
}

void add_photos(CLI::App& generate) {
  CLI::App& command = *generate.add_subcommand("photos", "Class folders of photo-like JPEG files");
  const auto request = std::make_shared<Request<SyntheticPhotos>>();
  SyntheticPhotos& photos = request->options;
  add_shared_options(command, *request);
  add_whole_number(command, "--num-photos", photos.num_photos, "Photos in all");
  add_whole_number(command, "--num-classes", photos.num_classes, "Classes, which share the photos");
  add_whole_number(command, "--longer-side", photos.longer_side_pixels, "Of a photo, in pixels");
  command.callback([request] {
    generate_photos(request->folder, request->options);
    std::cout << "Wrote " << request->options.num_photos << " photos in "
              << request->options.num_classes << " classes to " << request->folder << '\n';
  });
}

}  // namespace

void add_generate(CLI::App& program) {
  CLI::App& generate = *program.add_subcommand("generate", "Write data to test and measure with");
  add_table(generate);
  add_photos(generate);
}

}  // namespace headrace::cli
