#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "formats/source.h"

namespace headrace::dataset {

/// Some documents' lists in one column.
using DocumentLists = std::vector<formats::StoredList>;

/// Gives the lists of documents for packs, on one thread. They stay valid until its next call.
class DocumentReader {
 public:
  /// `origin` must outlive it.
  DocumentReader(const formats::Source& origin, std::vector<int> columns, BufferPool pool)
      : origin_(origin), columns_(std::move(columns)), pool_(std::move(pool)) {}

  /// Reads any documents of an origin with random access, and returns their lists by column.
  std::vector<DocumentLists> take(std::span<const int64_t> ids);

  /// Reads documents within `scope` by scanning, which never goes past the id `end`. It keeps all
  /// documents of the scope, so neither of its ends may fall from one call to the next.
  std::vector<DocumentLists> scan(std::span<const int64_t> ids, Range scope, int64_t end);

 private:
  struct HeldRows {
    Range ids;
    std::vector<Column> columns;
  };

  void scan_tile(int64_t end);
  [[nodiscard]] formats::StoredList list_of(size_t column, const Column& rows, int64_t row) const;
  void refuse_gaps(const Column& column, std::span<const int64_t> ids) const;

  const formats::Source& origin_;
  std::vector<int> columns_;
  BufferPool pool_;
  std::vector<Column> taken_;
  std::deque<HeldRows> tiles_;
  std::unique_ptr<formats::Scanner> scanner_;
  Range ahead_;  ///< The rows that the scanner has yet to give.
};

/// About how much a `DocumentReader` scans at a time.
inline constexpr int64_t kDocumentTileBytes = kMiB;

}  // namespace headrace::dataset
