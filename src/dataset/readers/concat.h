#pragma once

#include <memory>
#include <vector>

#include "dataset/concat_columns.h"
#include "dataset/logical/plan_json.h"

namespace headrace::dataset {

struct Concat {
  std::vector<LogicalPlan> parts;
  Transient<std::vector<std::shared_ptr<const Plan>>> opened;

  static Concat of(const std::vector<Dataset>& datasets);

  void apply_edit(const ReaderEdit& edit);
  void apply(Plan& plan);

  /// Returns the parts' plans, which it first makes again if they came from storage.
  const std::vector<std::shared_ptr<const Plan>>& open(const Plan& plan);
};
HEADRACE_FIELDS(Concat, parts, opened)

/// Gives an empty plan the rows of `parts`, one after another.
void join_plans(Plan& plan, const std::vector<std::shared_ptr<const Plan>>& parts,
                const JoinNames& names);

}  // namespace headrace::dataset
