#include "core/fail.h"
#include "dataset/plan.h"

namespace headrace::dataset {
namespace {

void apply_reader(const Op& reader, Plan& plan) {
  plan.logical.reader = reader.apply(plan);
  plan.logical.fingerprint = plan.logical.final_fingerprint = plan.source->manifest().fingerprint;
}

void apply_verb(const Op& verb, Plan& plan) {
  plan.logical.verbs.push_back(verb.apply(plan));
  plan.logical.final_fingerprint = plan.source->manifest().fingerprint;
}

void require_same_rows(const Plan& plan, const std::string& fingerprint) {
  const formats::Manifest& manifest = plan.source->manifest();
  if (fingerprint.empty() || fingerprint == manifest.fingerprint) return;
  fail<DataError>("the files of '{}' have changed since the dataset was made; make it again",
                  manifest.title);
}

}  // namespace

LogicalPlan LogicalPlan::edited(const ReaderEdit& edit) const {
  LogicalPlan plan = *this;
  plan.reader = reader->edited(edit);
  if (edit.files) plan.fingerprint = plan.final_fingerprint = "";
  return plan;
}

Dataset open_dataset(const Op& reader) {
  auto plan = std::make_shared<Plan>();
  apply_reader(reader, *plan);
  return Dataset(std::move(plan));
}

Dataset extend_dataset(const Dataset& dataset, const Op& verb) {
  auto plan = std::make_shared<Plan>(*dataset.plan());
  apply_verb(verb, *plan);
  return Dataset(std::move(plan));
}

Dataset replay(const LogicalPlan& logical, const storage::Indexes& indexes) {
  auto plan = std::make_shared<Plan>();
  plan->indexes.received = indexes.received;
  plan->replaying = true;
  apply_reader(*logical.reader, *plan);
  require_same_rows(*plan, logical.fingerprint);
  for (const OpPtr& verb : logical.verbs) apply_verb(*verb, *plan);
  require_same_rows(*plan, logical.final_fingerprint);
  plan->indexes.received.reset();
  plan->replaying = false;
  return Dataset(std::move(plan));
}

}  // namespace headrace::dataset
