#pragma once

#include <string>

#include "dataset/plan.h"

namespace headrace::dataset {

struct RowFilter {
  NodePtr test;  ///< A bool column.

  bool skip_bad_rows = false;  ///< Leaves out a row that cannot be tested, which is else an error.
  bool in_order = false;       ///< Tests the rows on one thread, from the first to the last.

  /// Whether `test` can be computed in this process. If not, its result must have come with the
  /// plan.
  bool computable = true;

  /// Stands for the kept rows in a cursor. By default it is a hash of their ids.
  std::string fingerprint;
};

/// Leaves the plan with the rows that pass. It tests all rows now and keeps a bit for each, unless
/// those bits came with the plan or are in the host cache.
void filter_rows(Plan& plan, const RowFilter& filter);

}  // namespace headrace::dataset
