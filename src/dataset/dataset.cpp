#include "headrace/dataset.h"

#include "dataset/executor.h"
#include "dataset/plan.h"

// Each verb and each reader defines its own function, in verbs/ and readers/.
namespace headrace {

int64_t Dataset::blocks() const {
  return plan_->source->manifest().blocks();
}

int64_t Dataset::size() const {
  return plan_->rows();
}

int64_t Dataset::row_bytes() const {
  return dataset::row_bytes_of(plan_->columns);
}

Schema Dataset::schema() const {
  return dataset::schema_of(plan_->columns);
}

const std::vector<std::string>& Dataset::classes() const {
  return plan_->classes;
}

}  // namespace headrace
