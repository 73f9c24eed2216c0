#include "formats/text/csv_header.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/fail.h"
#include "formats/text/csv_rows.h"

namespace headrace::formats {
namespace {

constexpr size_t kSampledRecords = 64;

/// The first records of a file, as one separator splits them.
struct CsvSample {
  Framing framing;
  std::vector<TextRecord> records;
  std::vector<std::vector<std::string>> rows;

  // The commonest number of cells after the first row, and how many rows have it.
  size_t usual_width = 0;
  size_t usual_rows = 0;

  CsvSample(RecordReader& reader, char separator, bool quoting)
      : framing{Framing::Style::kCsv, separator, quoting} {
    const std::string_view text = reader.peek(/*lines=*/4);
    split(text, reader);
    if (records.empty()) return;
    const auto spaced = [](const std::vector<std::string>& row) {
      return std::ranges::all_of(row | std::views::drop(1),
                                 [](const std::string& cell) { return cell.starts_with(' '); });
    };
    framing.padded = width() > 1 && spaced(rows.front()) &&
                     (rows.size() < 2 || rows[1].size() < 2 || rows[1][1].starts_with(' '));
    if (framing.padded) split(text, reader);
    std::map<size_t, size_t> counts;
    for (size_t i = 1; i < rows.size(); ++i) ++counts[rows[i].size()];
    for (const auto& [cells, count] : counts) {
      if (cells > 0 && count >= usual_rows)
        std::tie(usual_width, usual_rows) = std::pair(cells, count);
    }
  }

  [[nodiscard]] size_t width() const { return rows.empty() ? 0 : rows.front().size(); }

  /// The share of the later rows that have as many cells as the first.
  [[nodiscard]] double agreement() const {
    if (rows.size() < 2) return 1;
    const auto same = std::ranges::count(rows, width(), &std::vector<std::string>::size) - 1;
    return static_cast<double>(same) / static_cast<double>(rows.size() - 1);
  }

 private:
  void split(std::string_view text, const RecordReader& reader) {
    records.clear();
    rows.clear();
    RecordSplitter splitter(framing, text, reader.holds_the_end(), reader.place());
    CsvRows parser(framing);
    while (records.size() < kSampledRecords) {
      const std::optional<TextRecord> record = splitter.next();
      if (!record) break;
      records.push_back(*record);
      rows.push_back(parser.cells_of(*record));
    }
  }
};

std::string separator_name(char separator) {
  return separator == '\t' ? "'\\t'" : fmt::format("'{}'", separator);
}

void skip_lines(RecordReader& reader, int64_t count) {
  TextChunk skipped;
  for (; count > 0; count -= std::ssize(skipped.records)) {
    reader.read(count, skipped);
    if (skipped.records.empty()) return;
  }
}

/// Excel takes a first line such as "sep=;" as the separator.
std::optional<char> declared_separator(RecordReader& reader) {
  const std::string_view text = reader.peek();
  if (!text.starts_with("sep=") || text.find_first_of("\r\n") != 5) return std::nullopt;
  const char separator = text[4];
  skip_lines(reader, 1);
  return separator;
}

/// Takes the separator that splits the first row, and most later rows likewise. If none splits the
/// first row, it takes the one that splits the most later rows, so that a title is noticed.
CsvSample sample_by_best_separator(RecordReader& reader, const CsvOptions& options) {
  std::vector<CsvSample> samples;
  for (const char separator : {',', '\t', ';', '|'})
    samples.emplace_back(reader, separator, options.quoting.value_or(true));
  // In a file of one column, a decimal comma does not separate anything.
  if (options.decimal == "," && samples[0].width() <= 1) samples.erase(samples.begin());
  const auto rank = [](const CsvSample& sample) {
    const bool splits = sample.width() > 1;
    return std::tuple(splits ? sample.agreement() : 0.0,
                      sample.usual_width > 1 ? sample.usual_rows : 0, splits);
  };
  std::ranges::stable_sort(samples, std::greater(), rank);
  if (samples[1].width() > 1 && rank(samples[0]) == rank(samples[1])) {
    fail<DataError>("both {} and {} split the rows of '{}' evenly; say which with separator=",
                    separator_name(samples[0].framing.separator),
                    separator_name(samples[1].framing.separator), reader.path());
  }
  // A title may hold another mark than the one in every row.
  const auto better = std::ranges::find_if(samples, [&](const CsvSample& other) {
    return other.usual_width > 1 &&
           (samples[0].usual_width <= 1 || other.usual_rows > samples[0].usual_rows);
  });
  const bool splits = samples[0].width() > 1 && samples[0].agreement() >= 0.5;
  return std::move(splits || better == samples.end() ? samples[0] : *better);
}

size_t filled_width(const std::vector<std::string>& cells) {
  const auto last = std::ranges::find_if_not(cells.rbegin(), cells.rend(), &std::string::empty);
  return cells.rend() - last;
}

/// A title has another number of cells than the table. A spreadsheet fills it up with empty ones.
void check_for_title(const CsvSample& sample, const std::string& path) {
  const size_t filled = filled_width(sample.rows.front());
  const bool same_width = sample.usual_width == sample.width();
  const auto is_fuller = [&](const std::vector<std::string>& row) {
    return row.size() == sample.usual_width && (!same_width || filled_width(row) > filled);
  };
  const auto fuller = std::ranges::count_if(sample.rows, is_fuller);
  if (same_width ? std::cmp_less_equal(2 * fuller, sample.usual_rows)
                 : fuller == 0 || sample.agreement() >= 0.5)
    return;
  const auto header = std::ranges::max_element(
      sample.rows, {}, [&](const auto& row) { return is_fuller(row) ? filled_width(row) : 0; });
  if (header == sample.rows.begin() + 1 && sample.width() > 1 &&
      sample.usual_width == sample.width() + 1) {
    fail<DataError>(
        "line {0} of '{1}' has one cell less than the lines below it. If it is a title, pass "
        "skip_rows={0}. If it is the header, as when rows have names or end with a separator, pass "
        "header=False too, and rename() the columns",
        sample.records.front().place.line, path);
  }
  const int64_t line = sample.records[header - sample.rows.begin()].place.line;
  fail<DataError>(
      "line {} of '{}' has {} cell{} between {}, and line {} has {}. If a title stands above the "
      "header, pass skip_rows={}. If line {} is the header, pass header=True, and perhaps "
      "separator= or decimal=",
      sample.records.front().place.line, path, same_width ? filled : sample.width(),
      (same_width ? filled : sample.width()) == 1 ? "" : "s",
      separator_name(sample.framing.separator), line,
      same_width ? filled_width(*header) : sample.usual_width, line - 1,
      sample.records.front().place.line);
}

[[noreturn]] void fail_no_header(const std::string& path, std::string_view line) {
  fail<DataError>(
      "the first line of '{}' looks like a row, and not like a header: '{}'. Pass header=False if "
      "the file has none, or header=True if these are the columns' names",
      path, printable(line.substr(0, 60)));
}

/// Where all is text, only a word that comes again in its column, such as a label, shows that the
/// first line is a row.
bool starts_with_row_of_words(const CsvSample& sample) {
  const std::vector<std::string>& first = sample.rows.front();
  CellParser cells;
  std::vector<int> repeats(first.size());
  for (const std::vector<std::string>& row : sample.rows | std::views::drop(1)) {
    // Files that are joined end to end repeat the whole header.
    if (row.size() != first.size() || (row == first && first.size() > 1)) continue;
    for (size_t i = 0; i < row.size(); ++i) {
      if ((cells.look_of(row[i]) & ~(looks::kText | looks::kNull)) != 0) return false;
      if (row[i] == first[i] && !row[i].empty()) ++repeats[i];
    }
  }
  return std::ranges::any_of(repeats, [](int count) { return count > 1; });
}

/// An empty name gives way to the column's number. A repeated name gets a count, as in pandas.
std::vector<std::string> column_names(std::vector<std::string> cells) {
  std::map<std::string, int64_t> repeats;
  std::set<std::string> taken;
  for (size_t i = 0; i < cells.size(); ++i) {
    std::string name(without_spaces(cells[i]));
    if (name.empty()) name = unnamed_column(i);
    for (cells[i] = name; !taken.insert(cells[i]).second;)
      cells[i] = fmt::format("{}.{}", name, ++repeats[name]);
  }
  return cells;
}

}  // namespace

TextLayout read_csv_header(RecordReader& reader, const CsvOptions& options) {
  skip_lines(reader, options.skip_rows);
  std::optional<char> separator = declared_separator(reader);
  if (options.separator) separator = options.separator->front();
  const CsvSample sample = separator ? CsvSample(reader, *separator, options.quoting.value_or(true))
                                     : sample_by_best_separator(reader, options);
  if (sample.records.empty()) {
    if (reader.holds_the_end()) return {sample.framing};
    fail<DataError>("the header of '{}' does not end within 4MiB, which is the limit",
                    reader.path());
  }
  const TextRecord& first = sample.records.front();
  if (first.fault != nullptr)
    fail<DataError>("cannot read line {} of '{}': {}", first.place.line, reader.path(),
                    first.fault);
  if (!is_utf8(first.text)) fail_not_utf8(first.place.line, reader.path());
  if (std::cmp_greater(sample.width(), kMaxTextColumns))
    fail<DataError>("'{}' has over {} columns, which is the limit", reader.path(), kMaxTextColumns);
  if (!options.header) check_for_title(sample, reader.path());
  if (!options.header && starts_with_row_of_words(sample))
    fail_no_header(reader.path(), first.text);
  reader.set_framing(sample.framing);
  if (options.header == false)
    return {sample.framing, column_names(std::vector<std::string>(sample.width()))};
  TextLayout layout{sample.framing, column_names(sample.rows.front()), std::string(first.text)};
  skip_lines(reader, 1);
  return layout;
}

void check_header_is_no_row(const TextLayout& layout, const std::string& path,
                            const TextSurvey& survey, CellParser cells) {
  std::map<std::string_view, Looks> seen;
  for (const ColumnSurvey& column : survey.columns) seen[column.name] = column.looks;
  const std::vector<std::string> header = CsvRows(layout.framing).cells_of({layout.header_line});
  std::vector<std::optional<int64_t>> numbers;
  for (size_t i = 0; i < header.size(); ++i) {
    const Looks below = seen[layout.header[i]];
    const Looks sort = looks::only(below, looks::kTimes) ? looks::kTimes : looks::kNumbers;
    if (!looks::only(below, sort)) continue;
    if (!looks::only(cells.look_of(header[i]), sort)) return;
    numbers.push_back(parse_number<int64_t>(header[i]));
  }
  // Columns are often named by years, or numbered from zero.
  bool counts = numbers.size() > 1 && numbers[0] && (*numbers[0] == 0 || *numbers[0] >= 1000);
  for (size_t i = 1; counts && i < numbers.size(); ++i)
    counts = numbers[i] > numbers[i - 1] && *numbers[i] - 1 == *numbers[i - 1];
  if (!numbers.empty() && !counts) fail_no_header(path, layout.header_line);
}

}  // namespace headrace::formats
