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

/// The cells of some CSV records. Arrow's parser splits and unquotes them. Records without any
/// quote are just cut at their separators, which takes a fraction of the time.
class CsvRows {
 public:
  struct BadRow {
    size_t record;
    std::string reason;
  };

  explicit CsvRows(const Framing& framing) : framing_(framing) {}

  /// Takes consecutive records of a `TextChunk`. One is bad if it has a fault, does not have
  /// `columns` cells, or is the same as `header`.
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
    const auto next_cell = [&](const char* data, size_t size) {
      pass_bad_rows();
      cell(record++, std::string_view(data, size));
    };
    if (parser_) {
      std::ignore = parser_->VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool) {
        next_cell(reinterpret_cast<const char*>(data), size);
        return arrow::Status::OK();
      });
    } else {
      for (size_t at = column; at < used_starts_; at += starts_per_row_)
        next_cell(base_ + starts_[at], starts_[at + 1] - starts_[at] - 1);
    }
    pass_bad_rows();
  }

  /// Returns the cells of one record, however many it has. A record with a fault has none.
  std::vector<std::string> cells_of(const TextRecord& record);

 private:
  void add_misfit(size_t record, int64_t cells, int columns);
  void append(std::string_view record);
  void parse_with_arrow(std::span<const TextRecord> records, int columns);
  void cut_at_separators(std::span<const TextRecord> records, int columns);

  Framing framing_;
  std::vector<size_t> candidates_;  ///< The records that are not known to be bad beforehand.
  std::vector<BadRow> bad_rows_;

  std::string text_;
  std::unique_ptr<arrow::csv::BlockParser> parser_;  ///< Null if the records were cut.

  // For each row that was cut, the offset of each cell from `base_`, and of one more after the
  // last.
  const char* base_ = nullptr;
  std::vector<uint32_t> starts_;
  size_t used_starts_ = 0;
  size_t starts_per_row_ = 0;
};

}  // namespace headrace::formats
