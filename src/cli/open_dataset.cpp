#include "open_dataset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "headrace/error.h"
#include "headrace/inspect.h"
#include "headrace/printable.h"
#include "python_layer.h"

namespace headrace::cli {
namespace {

constexpr std::array<std::string_view, 2> kLakeFormats = {"delta", "iceberg"};

struct TextFlag {
  std::string_view option;  ///< As a reader's messages spell it.
  std::string_view flag;
  bool given;
  std::vector<std::string_view> formats = {"csv"};
};

std::vector<TextFlag> text_flags(const CsvOptions& text) {
  return {{"encoding=", "--encoding", text.encoding.has_value(), {"csv", "json", "text"}},
          {"types=", "--types", !text.types.empty(), {"csv", "json"}},
          {"separator=", "--separator", text.separator.has_value()},
          {"decimal=", "--decimal", text.decimal.has_value()},
          {"null_values=", "--null-values", !text.null_values.empty()},
          {"skip_rows=", "--skip-rows", text.skip_rows != 0},
          {"header=", "--header", text.header.has_value()},
          {"quoting=", "--quoting", text.quoting.has_value()}};
}

void refuse_unsuited_flags(const CsvOptions& text, std::string_view format) {
  for (const TextFlag& flag : text_flags(text)) {
    if (!flag.given || std::ranges::count(flag.formats, format) > 0) continue;
    throw ArgumentError(
        fmt::format("{} is for {}, but the format is {}; leave it out, or pass --format", flag.flag,
                    fmt::join(flag.formats, " or "), format));
  }
}

/// Names the flags for the options that a reader's message advises.
std::string with_flags(std::string_view message) {
  std::vector<std::string_view> flags;
  for (const TextFlag& flag : text_flags({})) {
    if (message.find(fmt::format(" {}", flag.option)) != std::string_view::npos)
      flags.push_back(flag.flag);
  }
  if (flags.empty()) return std::string(message);
  return fmt::format("{} (on the command line: {})", message, fmt::join(flags, ", "));
}

std::string chosen_format(const ReadSettings& settings) {
  if (!settings.format) {
    const std::optional<std::string_view> lake = detect_lake_format(settings.path);
    return std::string(lake ? *lake : name_of(detect_format(settings.path)));
  }
  const std::string& name = *settings.format;
  if (std::ranges::count(format_names(), name) + std::ranges::count(kLakeFormats, name) == 0) {
    throw ArgumentError(
        fmt::format("unknown format '{}'; use one of {}", printable(name), format_choices()));
  }
  return name;
}

/// Python reads the table's log. `_serve.py` describes the exchange.
Dataset read_lake_table(std::string_view format, const std::string& path) {
  PythonLayer python("headrace.lakes._serve");
  python.send(fmt::format("{} {}\n{}", format, path.size(), path));
  const bool opened = python.receive() == "plan";
  std::string answer;
  while (const std::optional<std::string> line = python.receive()) {
    for (size_t i = 0; i + 1 < line->size(); i += 2) {
      uint8_t byte = 0;
      std::from_chars(line->data() + i, line->data() + i + 2, byte, 16);
      answer.push_back(static_cast<char>(byte));
    }
  }
  if (!opened) throw DataError(answer);
  return Dataset::deserialize(answer);
}

Dataset read_checking_hashes(const std::string& path) {
  try {
    return read_mds({path}, {.validate_hash = "any"});
  } catch (const ArgumentError& error) {
    fmt::print("Hashes are not checked: {}\n\n", printable(error.what()));
  }
  return read_mds({path});
}

Dataset read_files_as(Format format, const ReadSettings& settings, bool check_hashes) {
  const auto& [path, name, text] = settings;
  if (format == Format::kCsv) return read_csv({path}, text);
  if (format == Format::kJson)
    return read_json({path}, {.types = text.types, .encoding = text.encoding});
  if (format == Format::kText) return read_text({path}, {.encoding = text.encoding});
  if (format == Format::kMds && check_hashes) return read_checking_hashes(path);
  return read_as(format, path);
}

}  // namespace

std::string format_choices() {
  return fmt::format("{}, {}", fmt::join(format_names(), ", "), fmt::join(kLakeFormats, ", "));
}

OpenedDataset open_dataset(const ReadSettings& settings, bool check_hashes) {
  const std::string format = chosen_format(settings);
  refuse_unsuited_flags(settings.text, format);
  if (std::ranges::count(kLakeFormats, format) > 0)
    return {read_lake_table(format, settings.path), format};
  try {
    return {read_files_as(parse_format(format), settings, check_hashes), format};
  } catch (const DataError& error) {
    throw DataError(with_flags(error.what()));
  }
}

}  // namespace headrace::cli
