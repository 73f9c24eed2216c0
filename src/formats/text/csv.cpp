#include "formats/text/csv.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "formats/text/csv_header.h"
#include "formats/text/csv_rows.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

class CsvParser : public RecordParser {
 public:
  CsvParser(const TextLayout& layout, CellParser cells, std::span<const std::string> null_values)
      : layout_(layout),
        null_values_(null_values),
        rows_(layout.framing),
        cells_(std::move(cells)) {}

  TextSurvey survey(std::span<const TextRecord> records) override {
    TextSurvey survey;
    for (const std::string& name : layout_.header) survey.columns.push_back({name});
    const int64_t many_words = 2 + (std::ssize(records) / 4);
    parse(records, [&](std::span<const TextRecord> tile) {
      for (int i = 0; i < std::ssize(survey.columns); ++i)
        survey_column(i, tile, many_words, survey.columns[i]);
      for (const auto& [record, reason] : rows_.bad_rows()) survey.add_bad(tile[record], reason);
    });
    if (layout_.framing.separator == '\t') {
      const auto joined = std::ranges::find_if(
          records, [&](const TextRecord& record) { return joins_whole_rows(record.text); });
      if (joined != records.end()) survey.joined_lines.line = joined->place.line;
    }
    return survey;
  }

  void decode(std::span<const TextRecord> records, std::span<ColumnBuilder> columns) override {
    if (places_.empty()) find_places(columns);
    parse(records, [&](std::span<const TextRecord> /*tile*/) {
      for (size_t i = 0; i < columns.size(); ++i) decode_column(places_[i], columns[i]);
    });
  }

 private:
  /// Calls `visit` for each tile of the records, once `rows_` has its cells. Going down the columns
  /// of a tile stays within the CPU's fastest cache.
  template <typename Visit>
  void parse(std::span<const TextRecord> records, const Visit& visit) {
    while (!records.empty()) {
      const int64_t end = records.front().place.offset + (16 * kKiB);
      const auto last = std::ranges::partition_point(
          records, [&](const TextRecord& record) { return record.place.offset < end; });
      const auto tile = records.first(std::clamp<size_t>(
          last - records.begin(), std::min<size_t>(16, records.size()), records.size()));
      rows_.parse(tile, static_cast<int>(layout_.header.size()), layout_.header_line);
      visit(tile);
      records = records.subspan(tile.size());
    }
  }

  void decode_column(int place, ColumnBuilder& column) {
    const auto bad = [&](const std::string& reason) { column.put_gap(reason); };
    if (place < 0) {
      rows_.visit(0, [&](size_t, std::string_view) { column.put_gap(""); }, bad);
      return;
    }
    const auto put = [&](size_t /*record*/, std::string_view cell) {
      if (stated_null(cell)) {
        column.put_gap("");
      } else {
        cells_.put(cell, column);
      }
    };
    rows_.visit(place, put, bad);
  }

  [[nodiscard]] bool stated_null(std::string_view cell) const {
    return !null_values_.empty() &&
           std::ranges::find(null_values_, without_spaces(cell)) != null_values_.end();
  }

  /// Many tab-separated files take quotes as plain text, and so may open one in a row and close it
  /// in a later one.
  [[nodiscard]] bool joins_whole_rows(std::string_view record) const {
    const auto whole = [&](const auto& line) {
      return std::ranges::count(line, '\t') + 1 == std::ssize(layout_.header);
    };
    return record.find('\n') != std::string_view::npos &&
           std::ranges::all_of(std::views::split(record, '\n'), whole);
  }

  static void sight(Sighting& first, const TextRecord& record, std::string_view cell) {
    if (first.line == 0) first = {.line = record.place.line, .text = printable(cell.substr(0, 40))};
  }

  void survey_column(int index, std::span<const TextRecord> records, int64_t many_words,
                     ColumnSurvey& column) {
    Looks all_seen = 0;
    int64_t bytes = 0;
    const auto look = [&](size_t record, std::string_view cell) {
      bytes += std::ssize(cell);
      if (stated_null(cell)) {
        all_seen |= looks::kNull;
        return;
      }
      // After many words, the other cells are taken for words without a look.
      const Looks seen = column.words < many_words ? cells_.look_of(cell) : looks::kText;
      all_seen |= seen;
      if (seen == looks::kUnclearNumber) sight(column.unclear, records[record], cell);
      if (seen != looks::kText) return;
      ++column.words;
      sight(column.first_word, records[record], cell);
    };
    rows_.visit(index, look, [](const std::string& /*reason*/) {});
    column.looks |= all_seen;
    column.bytes += bytes;
    column.values += std::ssize(records) - std::ssize(rows_.bad_rows());
  }

  void find_places(std::span<const ColumnBuilder> columns) {
    std::map<std::string_view, int> by_name;
    for (int i = 0; i < std::ssize(layout_.header); ++i) by_name[layout_.header[i]] = i;
    for (const ColumnBuilder& column : columns) {
      const auto found = by_name.find(column.field().name);
      places_.push_back(found != by_name.end() ? found->second : -1);
    }
  }

  const TextLayout& layout_;
  std::span<const std::string> null_values_;
  CsvRows rows_;
  CellParser cells_;
  std::vector<int> places_;  ///< Each column's place in a row; negative if this file lacks it.
};

class CsvFormat : public TextFormat {
 public:
  CsvFormat(CsvOptions options, bool warns) : options_(std::move(options)), warns_(warns) {}

  [[nodiscard]] std::string key() const override {
    return fmt::format("csv '{}' '{}' {} {} {} {}", options_.separator.value_or(""),
                       options_.decimal.value_or(""), options_.skip_rows,
                       options_.quoting.value_or(true),
                       options_.header ? fmt::to_string(*options_.header) : "",
                       wire::encode(options_.null_values));
  }

  TextLayout begin(RecordReader& reader) const override {
    return read_csv_header(reader, options_);
  }

  [[nodiscard]] std::unique_ptr<RecordParser> parser(const TextLayout& layout) const override {
    return std::make_unique<CsvParser>(layout, cell_parser(), options_.null_values);
  }

  void check(const TextLayout& layout, size_t file, const TextSurvey& survey,
             const storage::FileSet& files) const override {
    if (!options_.quoting && survey.joined_lines.line > 0) {
      fail<DataError>(
          "a quote joins line {} of '{}' with the next, though each could be a row. Pass "
          "quoting=False if quotes are plain text in this file, or else quoting=True",
          survey.joined_lines.line, files.files[survey.joined_lines.file].path);
    }
    if (!options_.header && !layout.header.empty())
      check_header_is_no_row(layout, files.files[file].path, survey, cell_parser());
  }

  [[nodiscard]] Field type_of(const ColumnSurvey& column, const std::optional<Field>& stated,
                              const storage::FileSet& files) const override {
    if (stated && (stated->kind == Kind::kString || stated->kind == Kind::kBytes)) return *stated;
    if (stated && (stated->ragged() || !stated->shape.empty())) {
      fail<ArgumentError>("a cell of a CSV file holds one value, so column '{}' cannot be {}",
                          column.name, stated->type_name());
    }
    const Looks numbers = looks::kNumbers | looks::kUnclearNumber;
    if (looks::only(column.looks, numbers) && column.unclear.line > 0) fail_unclear(column, files);
    if (stated) return parsed_type(*stated);
    if (const auto type = scalar_type(column.looks)) return *type;
    if (looks::only(column.looks, numbers) && (column.looks & looks::kFraction) != 0) {
      fail<DataError>(
          "column '{0}' of '{1}' has fractions, and whole numbers that float64 might change. Say "
          "what it is, with types={{'{0}': 'float64'}}, 'int64' or 'string'",
          column.name, files.title());
    }
    if (warns_) warn_of_stray_words(column, files);
    return {.kind = Kind::kString};
  }

 private:
  /// A line of totals or units, or a mark for a missing value, turns a column of numbers into text.
  static void warn_of_stray_words(const ColumnSurvey& column, const storage::FileSet& files) {
    const bool mark = column.first_word.text.find_first_not_of("?-.") == std::string::npos;
    const bool few =
        column.words == 1 ? column.values > 3 : column.words <= column.values / (mark ? 4 : 20);
    const bool code = column.first_word.text.find_first_not_of("+0123456789") == std::string::npos;
    if (!few || code || !looks::only(column.looks & ~looks::kText, looks::kNumbers)) return;
    warn(fmt::format(
        "column '{0}' is read as text, since {1} of its {2} cells {3}, such as '{4}' in line {5} "
        "of "
        "'{6}'. If that marks a missing value, list it in null_values=. With types={{'{0}': "
        "'float64'}} such a row is bad, and with 'string' nothing warns",
        column.name, column.words, column.values,
        column.words == 1 ? "is no number" : "are no numbers", column.first_word.text,
        column.first_word.line, files.files[column.first_word.file].path));
  }

  [[nodiscard]] CellParser cell_parser() const {
    return CellParser(options_.decimal ? std::optional(options_.decimal->front()) : std::nullopt);
  }

  [[noreturn]] void fail_unclear(const ColumnSurvey& column, const storage::FileSet& files) const {
    fail<DataError>(
        "column '{0}' has '{1}' in line {2} of '{3}'{4}. If it holds text, pass "
        "types={{'{0}': 'string'}}",
        column.name, column.unclear.text, column.unclear.line,
        files.files[column.unclear.file].path,
        options_.decimal
            ? fmt::format(", which is no number with decimal='{}'", *options_.decimal)
            : ". Pass decimal=',' if a comma is the decimal mark, or decimal='.' if commas group "
              "thousands");
  }

  CsvOptions options_;
  bool warns_;
};

}  // namespace

TextFormatPtr csv_format(const CsvOptions& options, bool warns) {
  const std::string separator = options.separator.value_or(",");
  if (separator.size() != 1 || separator.find_first_of("\"\r\n") == 0 || separator[0] <= 0)
    fail<ArgumentError>("separator must be one ASCII character, not '{}'", printable(separator));
  if (options.decimal && options.decimal != "." && options.decimal != ",")
    fail<ArgumentError>("decimal must be '.' or ',', not '{}'", printable(*options.decimal));
  if (options.skip_rows < 0)
    fail<ArgumentError>("skip_rows must not be negative, and is {}", options.skip_rows);
  return std::make_shared<CsvFormat>(options, warns);
}

}  // namespace headrace::formats
