#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "headrace/fields.h"

namespace headrace::formats {

/// How a file's text is cut into records.
struct Framing {
  enum class Style : uint8_t {
    kEveryLine,
    kFilledLines,  ///< The lines that are not blank.
    kCsv,          ///< The same, where quotes may hold line ends and separators count as blank.
    kJsonValues,   ///< Values on any number of lines.
    kJsonArray,    ///< The same, between the brackets of one array.
  };

  Style style = Style::kEveryLine;
  char separator = ',';
  bool quoting = true;
  bool padded = false;  ///< Whether spaces follow each separator, and are no part of a cell.

  bool operator==(const Framing&) const = default;
};
HEADRACE_FIELDS(Framing, style, separator, quoting, padded)

/// A place in a file's text.
struct TextPlace {
  int64_t offset = 0;
  int64_t line = 1;
};
HEADRACE_FIELDS(TextPlace, offset, line)

/// The text of one row, without its line end.
struct TextRecord {
  std::string_view text;
  TextPlace place;
  const char* fault = nullptr;  ///< Why the row is bad, if that is known without parsing it.
};

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline constexpr const char* kLineIsNotUtf8 =
    "the line is not UTF-8; if the file has another encoding, name it with encoding=";

/// Finds the records in a part of a file that starts between two of them. It only finds where they
/// end, and parses no value. A line ends with LF, CR LF or CR.
class RecordSplitter {
 public:
  RecordSplitter() = default;

  /// `last` says that the file ends with `text`, which starts at `start`.
  RecordSplitter(const Framing& framing, std::string_view text, bool last, TextPlace start);

  /// Gives nothing once the rest of the text holds no whole record. With `impatient`, a quote that
  /// is still open at the end of the text makes its line a bad record, as at the end of a file.
  std::optional<TextRecord> next(bool impatient = false);

  /// Takes the next line whatever the framing, as `next` does with `kEveryLine`.
  std::optional<TextRecord> next_line();

  /// Goes past so many bytes, which do not end within a CR LF.
  void skip(size_t bytes) { count_lines(at_ + bytes); }

  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
  [[nodiscard]] TextPlace place() const { return {offset_ + static_cast<int64_t>(at_), line_}; }

  /// How far it has looked past lines with an open quote, only to find that they are bad.
  [[nodiscard]] int64_t wasted_bytes() const { return wasted_bytes_; }

 private:
  /// Remembers where a character comes next, so that a rare one is not sought again for each line.
  class Finder {
   public:
    explicit Finder(char wanted) : wanted_(wanted) {}

    /// Returns the size of `text` if there is none.
    size_t find(std::string_view text, size_t from);

   private:
    char wanted_;
    size_t from_ = 1;
    size_t found_ = 0;
  };

  size_t line_end(size_t from);
  [[nodiscard]] size_t after_line_end(size_t end) const;
  [[nodiscard]] bool opens_cell(size_t quote) const;
  size_t closing_quote(size_t opening);
  [[nodiscard]] bool blank(std::string_view record) const;
  [[nodiscard]] size_t json_value_end();
  void count_lines(size_t until);
  std::optional<TextRecord> take_lines(size_t end);
  std::optional<TextRecord> next_csv(bool impatient);
  std::optional<TextRecord> next_json();

  Framing framing_;
  std::string_view text_;
  bool last_ = false;
  int64_t offset_ = 0;
  int64_t line_ = 1;
  size_t at_ = 0;
  int64_t wasted_bytes_ = 0;
  Finder feeds_{'\n'};
  Finder returns_{'\r'};
  Finder quotes_{'"'};
};

}  // namespace headrace::formats
