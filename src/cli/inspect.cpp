#include "inspect.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "headrace/byte_size.h"
#include "headrace/error.h"
#include "headrace/inspect.h"
#include "headrace/printable.h"
#include "output_file.h"

namespace headrace::cli {
namespace {

/// Prints them, and returns those that can be read.
std::vector<std::string> list_columns(const Dataset& dataset) {
  const Schema schema = dataset.schema();
  size_t width = 0;
  for (const Field& field : schema) width = std::max(width, printable(field.name).size());
  fmt::print("\nColumns\n");
  std::vector<std::string> readable;
  for (const Field& field : schema) {
    fmt::print("  {:{}}  {}\n", printable(field.name), width, printable(field.type_name()));
    if (field.kind != Kind::kUnsupported) readable.push_back(field.name);
  }
  return readable;
}

void list_memory(const Dataset& dataset, int64_t batch_size) {
  fmt::print("\nLeast memory for batches of {} rows, with images not decoded\n", batch_size);
  for (const Shuffle shuffle :
       {Shuffle::kNone, Shuffle::kBlocks, Shuffle::kWindow, Shuffle::kGlobal}) {
    std::string_view label = name_of(shuffle);
    for (const MemoryNeed& need :
         memory_needs(dataset, {.batch_size = batch_size, .shuffle = shuffle})) {
      const std::string scratch =
          need.scratch_bytes > 0
              ? fmt::format(", with {} of scratch disk", format_bytes(need.scratch_bytes))
              : "";
      fmt::print("  {:6}  {:>9}  {}{}\n", label, format_bytes(need.memory_bytes), need.strategy,
                 scratch);
      label = "  or";
    }
  }
}

/// BMP and PNM files start with two letters, as text might, so more of their header has to fit.
bool is_image_file(std::string_view file) {
  using namespace std::string_view_literals;
  if (file.size() < 18) return false;
  for (const std::string_view start :
       {"\xff\xd8\xff"sv, "\x89PNG"sv, "GIF87a"sv, "GIF89a"sv, "II*\0"sv, "MM\0*"sv, "II+\0"sv,
        "MM\0+"sv, "P4\n"sv, "P5\n"sv, "P6\n"sv}) {
    if (file.starts_with(start)) return true;
  }
  return (file.starts_with("RIFF") && file.substr(8, 4) == "WEBP") ||
         (file.starts_with("BM") && file.substr(15, 3) == "\0\0\0"sv);
}

/// Whether a column starts with an image file.
bool holds_image_files(const Dataset& dataset, std::string_view format, const Field& field) {
  if (field.kind != Kind::kBytes) return false;
  if (format == name_of(Format::kImages)) return true;
  const std::string& column = field.name;
  try {
    for (const Batch& batch : dataset.select({column}).head(8)) {
      for (const auto cell : batch[column].cells) {
        if (is_image_file({reinterpret_cast<const char*>(cell.data()), cell.size()})) return true;
      }
    }
    return false;
  } catch (const DataError&) {
    return false;  // Verifying reports it.
  }
}

void verify_rows(Dataset dataset, std::string_view format, int64_t max_listed) {
  fmt::print("\n");
  for (const Field& field : dataset.schema()) {
    if (!holds_image_files(dataset, format, field)) continue;
    fmt::print("Decoding the images in '{}'\n", printable(field.name));
    dataset = dataset.decode_image(field.name);
  }
  std::fflush(stdout);
  const VerifyResult result = verify(dataset, max_listed);
  int64_t listed = 0;
  for (const BadRow& row : result.first) {
    const std::string ids = row.rows > 1
                                ? fmt::format("rows {} to {}", row.id, row.id + row.rows - 1)
                                : fmt::format("row {}", row.id);
    fmt::print("{}: {}\n", ids, printable(row.reason));
    listed += row.rows;
  }
  if (listed < result.bad_rows)
    fmt::print("and {} more; raise --max-listed to see them\n", result.bad_rows - listed);
  if (result.bad_rows == 0) {
    fmt::print("All {} rows are good\n", dataset.size());
    return;
  }
  std::fflush(stdout);
  throw DataError(fmt::format("{} of {} rows are bad", result.bad_rows, dataset.size()));
}

std::string first_image_column(const Dataset& dataset, std::string_view format) {
  for (const Field& field : dataset.schema()) {
    const bool pixels = field.kind == Kind::kArray && field.dtype == DType::kUInt8 &&
                        (field.shape.size() == 2 || field.shape.size() == 3);
    if (pixels || field.kind == Kind::kImage || holds_image_files(dataset, format, field))
      return field.name;
  }
  throw ArgumentError("no column seems to hold images; name one with --preview-column");
}

bool names_png(const std::string& file) {
  std::string ending = std::filesystem::path(file).extension();
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (ending != ".png" && ending != ".jpg" && ending != ".jpeg") {
    throw ArgumentError(
        fmt::format("--preview writes a .png or .jpg file, not '{}'", printable(file)));
  }
  return ending == ".png";
}

void save_preview(const Dataset& dataset, std::string_view format,
                  const InspectSettings& settings) {
  PreviewOptions options = settings.preview;
  options.png = names_png(*settings.preview_file);
  std::error_code unknown;
  const std::filesystem::path within =
      std::filesystem::relative(std::filesystem::absolute(*settings.preview_file),
                                std::filesystem::absolute(settings.read.path), unknown);
  if (!unknown && !within.empty() && *within.begin() != "..") {
    throw ArgumentError(
        "the sheet would become a part of the dataset; name a file elsewhere with -o");
  }
  const std::string column =
      settings.preview_column ? *settings.preview_column : first_image_column(dataset, format);
  const std::vector<std::byte> sheet = preview_sheet(dataset, column, options);
  fmt::print("\n");
  write_output(*settings.preview_file, {reinterpret_cast<const char*>(sheet.data()), sheet.size()});
}

}  // namespace

void inspect(const InspectSettings& settings) {
  if (settings.batch_size < 1) throw ArgumentError("--batch-size must be at least 1");
  const auto [dataset, format] = open_dataset(settings.read, /*check_hashes=*/settings.verify);
  fmt::print("Format   {}\nRows     {}\nBlocks   {}\n", format, dataset.size(), dataset.blocks());
  if (!dataset.classes().empty()) fmt::print("Classes  {}\n", dataset.classes().size());
  const std::vector<std::string> readable = list_columns(dataset);
  if (readable.empty() || dataset.size() == 0) {
    if (settings.preview_file) throw DataError("there is no row to preview");
    return;
  }
  list_memory(dataset.select(readable), settings.batch_size);
  if (settings.preview_file) save_preview(dataset, format, settings);
  if (settings.verify) verify_rows(dataset.select(readable), format, settings.max_listed);
}

}  // namespace headrace::cli
