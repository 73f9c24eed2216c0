#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::cli {

/// One line of a CSV file, with its columns' names.
class CsvRow {
 public:
  void add_count(std::string_view name, uint64_t count);
  void add_number(std::string_view name, double number);
  void add_blank(std::string_view name);

  /// Quoted, and behind an apostrophe if a spreadsheet would take it for a formula.
  void add_text(std::string_view name, std::string_view text);

  [[nodiscard]] const std::string& header() const { return header_; }
  [[nodiscard]] const std::string& line() const { return line_; }

 private:
  void add(std::string_view name, std::string_view cell);

  std::string header_;
  std::string line_;
};

/// Throws IoError.
class CsvFile {
 public:
  /// Checks that rows with this header can be written. An old file stays until the first rows come.
  CsvFile(std::filesystem::path path, std::string header, bool overwrite);

  void append(const std::vector<CsvRow>& rows);

 private:
  std::filesystem::path path_;
  std::string header_;
  bool overwrite_;
};

}  // namespace headrace::cli
