#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>

#include "headrace/error.h"
#include "headrace/printable.h"

namespace headrace::cli {

/// Writes a local file, and says so.
inline void write_output(const std::string& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file)
    throw IoError(fmt::format("cannot write '{}': {}", printable(path), std::strerror(errno)));
  fmt::print("Wrote {}\n", printable(path));
}

}  // namespace headrace::cli
