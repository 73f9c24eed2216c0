#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dataset/executor.h"
#include "dataset/plan.h"

namespace headrace::preview {

/// Reads a few rows of a plan on the caller's thread, each with the draws that a loader gives it.
class RowSample {
 public:
  /// Computes the columns of the row in hand for an epoch. They last until the next row is read.
  using Draw = std::function<std::vector<Column>(int64_t epoch)>;
  using Visit = std::function<void(int64_t id, const Draw& draw)>;

  /// `plan` must outlive it.
  RowSample(const Plan& plan, std::vector<dataset::NodePtr> columns, uint64_t seed);

  /// Visits up to `rows` good rows, by rising id. Where rows are cheap to reach there is one from
  /// each of so many equal parts of the dataset, and elsewhere they are the first. A row is bad if
  /// `visit` throws a DataError.
  void visit(int64_t rows, const Visit& visit);

  [[nodiscard]] int64_t bad_rows() const { return bad_rows_; }
  [[nodiscard]] const std::string& first_reason() const { return first_reason_; }

 private:
  std::vector<Column> read(int64_t id);
  bool try_row(int64_t id, const Visit& visit);

  const formats::Source& source_;
  dataset::Executor executor_;
  uint64_t seed_;
  bool spreads_;
  BufferPool pool_{0};
  std::unique_ptr<formats::Scanner> scanner_;
  Range unread_;  ///< What `scanner_` has left.
  int64_t bad_rows_ = 0;
  std::string first_reason_;
};

}  // namespace headrace::preview
