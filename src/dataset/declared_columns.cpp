#include "dataset/plan.h"
#include "headrace/adapter/predict.h"

namespace headrace {

std::vector<DeclaredColumn> declared_columns(const Dataset& dataset) {
  std::vector<DeclaredColumn> columns;
  for (const dataset::NodePtr& node : dataset.plan()->columns) {
    const dataset::Lineage& lineage = node->lineage;
    columns.push_back({.name = node->field.name,
                       .types = {lineage.logical_types.begin(), lineage.logical_types.end()},
                       .mapped = lineage.mapped,
                       .filled = lineage.filled});
  }
  return columns;
}

}  // namespace headrace
