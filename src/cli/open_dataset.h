#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "headrace/dataset.h"

namespace headrace::cli {

/// What the command line says about a dataset.
struct ReadSettings {
  std::string path;
  std::optional<std::string> format;
  CsvOptions text;  ///< JSON and plain text take those of these options that they have.
};

struct OpenedDataset {
  Dataset dataset;
  std::string format;
};

/// The values of --format, with commas between them.
std::string format_choices();

/// Throws ArgumentError if the format does not take an option that is set.
OpenedDataset open_dataset(const ReadSettings& settings, bool check_hashes);

}  // namespace headrace::cli
