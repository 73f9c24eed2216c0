#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/preview.h"
#include "open_dataset.h"

namespace headrace::cli {

struct InspectSettings {
  ReadSettings read;
  int64_t batch_size = 256;
  bool verify = false;
  int64_t max_listed = 100;
  std::optional<std::string> preview_file;
  std::optional<std::string> preview_column;
  PreviewOptions preview;
};

/// Prints what a dataset holds. Throws DataError if `verify` finds bad rows.
void inspect(const InspectSettings& settings);

}  // namespace headrace::cli
