#pragma once

#include <arrow/csv/parser.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/record_splitter.h"

namespace headrace::formats {

/// The cells of some CSV records, as Arrow's parser splits and unquotes them.
class CsvRows {
 public:
  struct BadRow {
    size_t record;
    std::string reason;
  };

  explicit CsvRows(const Framing& framing) : framing_(framing) {}

  /// Takes up to 100,000 records. One is bad if it has a fault, does not have `columns` cells, or
  /// is the same as `header`.
  void parse(std::span<const TextRecord> records, int columns, std::string_view header);

  /// In the order of the records.
  [[nodiscard]] const std::vector<BadRow>& bad_rows() const { return bad_rows_; }

  /// Calls `cell(record, text)` or `bad(reason)` for each record, in order.
  template <typename OnCell, typename OnBad>
  void visit(int column, const OnCell& cell, const OnBad& bad) const {
    size_t record = 0;
    auto next_bad = bad_rows_.begin();
    const auto pass_bad_rows = [&] {
      for (; next_bad != bad_rows_.end() && next_bad->record == record; ++next_bad, ++record)
        bad(next_bad->reason);
    };
    std::ignore = parser_->VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool) {
      pass_bad_rows();
      cell(record++, std::string_view(reinterpret_cast<const char*>(data), size));
      return arrow::Status::OK();
    });
    pass_bad_rows();
  }

  /// Returns the cells of one record, however many it has. A record with a fault has none.
  std::vector<std::string> cells_of(const TextRecord& record);

 private:
  void append(std::string_view record);

  Framing framing_;
  std::string text_;
  std::vector<size_t> records_in_text_;
  std::unique_ptr<arrow::csv::BlockParser> parser_;
  std::vector<BadRow> bad_rows_;
};

}  // namespace headrace::formats
