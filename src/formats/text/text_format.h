#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/text/cell_text.h"
#include "formats/text/record_reader.h"
#include "formats/values/column_builder.h"

namespace headrace::formats {

inline constexpr int64_t kMaxTextColumns = 100'000;

/// What the start of a file says about its records.
struct TextLayout {
  Framing framing;
  std::vector<std::string> header;  ///< A CSV file's column names.
  std::string header_line;          ///< The text that they came from, if the file has any.

  bool operator==(const TextLayout&) const = default;
};
HEADRACE_FIELDS(TextLayout, framing, header, header_line)

/// Something that was seen in the files, for a message.
struct Sighting {
  int64_t file = 0;
  int64_t line = 0;  ///< Zero if it was never seen.
  std::string text;
};
HEADRACE_FIELDS(Sighting, file, line, text)

/// What one column has held.
struct ColumnSurvey {
  std::string name;
  Looks looks = 0;
  Looks item_looks = 0;  ///< Of the items of its lists.
  int64_t values = 0;    ///< The rows that have the column.
  int64_t bytes = 0;     ///< Its size as text or as nested values.
  int64_t items = 0;     ///< In all its lists.
  Sighting unclear;      ///< The first value that looks like `kUnclearNumber`.

  // The cells of a CSV file that look like `kText`. The count is exact only if they are few.
  int64_t words = 0;
  Sighting first_word;
};
HEADRACE_FIELDS(ColumnSurvey, name, looks, item_looks, values, bytes, items, unclear, words,
                first_word)

/// What some records have held.
struct TextSurvey {
  std::vector<ColumnSurvey> columns;  ///< In the order in which they first appear.
  int64_t bad_rows = 0;
  Sighting first_bad;     ///< Its text is the reason.
  Sighting joined_lines;  ///< The first record of several lines that could each be a row.

  void add_bad(const TextRecord& record, std::string reason) {
    if (bad_rows++ == 0) first_bad = {.line = record.place.line, .text = std::move(reason)};
  }
};
HEADRACE_FIELDS(TextSurvey, columns, bad_rows, first_bad, joined_lines)

/// Parses the records of one file, on one thread at a time.
class RecordParser {
 public:
  virtual ~RecordParser() = default;

  virtual TextSurvey survey(std::span<const TextRecord> records) = 0;

  /// Adds a row to each column for each record. A column is found by its field's name, and every
  /// call has the same ones.
  virtual void decode(std::span<const TextRecord> records, std::span<ColumnBuilder> columns) = 0;
};

/// One of the formats whose rows are records of text. Immutable.
class TextFormat {
 public:
  virtual ~TextFormat() = default;

  /// The format's name, and every option that changes the rows or their survey.
  [[nodiscard]] virtual std::string key() const = 0;

  /// Reads what comes before a file's first row, and sets the reader's framing.
  virtual TextLayout begin(RecordReader& reader) const = 0;

  /// `layout` must outlive the parser.
  [[nodiscard]] virtual std::unique_ptr<RecordParser> parser(const TextLayout& layout) const = 0;

  /// Throws DataError if the survey of all files shows that `layout` is a misreading of `file`.
  virtual void check(const TextLayout& /*layout*/, size_t /*file*/, const TextSurvey& /*survey*/,
                     const storage::FileSet& /*files*/) const {}

  /// Returns the type that holds all of a column's values, or as which it is read in order to
  /// become `stated`. Throws if the values are ambiguous, or cannot become that type.
  [[nodiscard]] virtual Field type_of(const ColumnSurvey& column,
                                      const std::optional<Field>& stated,
                                      const storage::FileSet& files) const = 0;

  /// Whether bytes that are not UTF-8 suggest another encoding, rather than damage.
  [[nodiscard]] virtual bool may_be_in_any_encoding() const { return true; }
};

using TextFormatPtr = std::shared_ptr<const TextFormat>;

/// Returns the widest type of the sort of `stated`, which is what the parsers write.
Field parsed_type(Field stated);

/// The name of a column that has none. `index` counts from zero.
std::string unnamed_column(size_t index);

[[noreturn]] void fail_not_utf8(int64_t line, const std::string& path);

/// Gives each record that is not UTF-8 that fault. Returns the first, or null.
const TextRecord* mark_invalid_text(std::span<TextRecord> records);

/// The format whose one column, "text", has a row for each line.
TextFormatPtr lines_format();

}  // namespace headrace::formats
