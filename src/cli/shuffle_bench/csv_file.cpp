#include "shuffle_bench/csv_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "headrace/error.h"

namespace headrace::cli {
namespace {

[[noreturn]] void fail_to_write(const std::filesystem::path& path, const std::string& reason) {
  throw IoError(fmt::format("cannot write statistics to '{}': {}", path.string(), reason));
}

}  // namespace

void CsvRow::add(std::string_view name, std::string_view cell) {
  const std::string_view comma = header_.empty() ? "" : ",";
  header_.append(comma).append(name);
  line_.append(comma).append(cell);
}

void CsvRow::add_count(std::string_view name, uint64_t count) {
  add(name, std::to_string(count));
}

void CsvRow::add_number(std::string_view name, double number) {
  add(name, fmt::format("{:.9g}", number));
}

void CsvRow::add_blank(std::string_view name) {
  add(name, "");
}

void CsvRow::add_text(std::string_view name, std::string_view text) {
  std::string cell = text.find_first_of("=+-@ \t\r\n") == 0 ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  add(name, cell + '"');
}

CsvFile::CsvFile(std::filesystem::path path, std::string header, bool overwrite)
    : path_(std::move(path)), header_(std::move(header)), overwrite_(overwrite) {
  const std::filesystem::path folder = std::filesystem::absolute(path_).parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_to_write(path_, error.message());
  const bool exists = std::filesystem::exists(path_, error);
  if (access((exists ? path_ : folder).c_str(), W_OK) != 0) {
    fail_to_write(path_, std::strerror(errno));
  }
  std::ifstream old(path_);
  if (std::string first; !overwrite && std::getline(old, first) && first != header_) {
    fail_to_write(path_, "it has other columns; pass --overwrite-stats or --unique-stats");
  }
}

void CsvFile::append(const std::vector<CsvRow>& rows) {
  std::ofstream file(path_, std::exchange(overwrite_, false) ? std::ios::trunc : std::ios::app);
  std::string text = file && std::filesystem::file_size(path_) == 0 ? header_ + '\n' : "";
  for (const CsvRow& row : rows) text.append(row.line()).push_back('\n');
  if (!(file << text << std::flush)) fail_to_write(path_, std::strerror(errno));
}

}  // namespace headrace::cli
