#include "headrace/dataset.h"

#include "dataset/executor.h"
#include "dataset/plan.h"

// Each verb and each reader defines its own function, in verbs/ and readers/.
namespace headrace {

int64_t Dataset::blocks() const {
  return plan_->source->manifest().blocks();
}

int64_t Dataset::size() const {
  return plan_->epoch_rows();
}

int64_t Dataset::row_bytes() const {
  return dataset::row_bytes_of(plan_->columns);
}

Schema Dataset::schema() const {
  return dataset::schema_of(plan_->columns);
}

const std::vector<std::string>& Dataset::classes() const {
  const std::vector<std::string>* const names = dataset::main_classes(plan_->columns);
  return names != nullptr ? *names : plan_->classes;
}

std::map<std::string, std::vector<std::string>> Dataset::classes_by_column() const {
  std::map<std::string, std::vector<std::string>> classes;
  for (const dataset::NodePtr& column : plan_->columns) {
    if (column->lineage.classes) classes[column->field.name] = *column->lineage.classes;
  }
  return classes;
}

}  // namespace headrace
