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

std::vector<OpPtr> LogicalPlan::ops() const {
  std::vector<OpPtr> all = {reader};
  all.insert(all.end(), verbs.begin(), verbs.end());
  return all;
}

void edit_plans(std::span<LogicalPlan> plans, const ReaderEdit& edit) {
  std::map<OpPtr, OpPtr> edited;
  for (LogicalPlan& plan : plans) {
    OpPtr& reader = edited[plan.reader];
    if (!reader) reader = plan.reader->edited(edit);
    plan.reader = reader;
    if (edit.files) plan.fingerprint = plan.final_fingerprint = "";
  }
}

LogicalPlan LogicalPlan::edited(const ReaderEdit& edit) const {
  LogicalPlan plan = *this;
  edit_plans({&plan, 1}, edit);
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

std::vector<std::shared_ptr<const Plan>> replay(const std::vector<LogicalPlan>& plans,
                                                const storage::Indexes& indexes) {
  // An op belongs to one call, so plans that share it also share all ops before it.
  std::map<const Op*, int> uses;
  for (const LogicalPlan& logical : plans) {
    for (const OpPtr& op : logical.ops()) ++uses[op.get()];
  }
  std::map<const Op*, Plan> shared;
  std::vector<std::shared_ptr<const Plan>> opened;
  for (const LogicalPlan& logical : plans) {
    Plan plan{.replaying = true, .indexes = {.received = indexes.received}};
    for (const OpPtr& op : logical.ops()) {
      if (const auto done = shared.find(op.get()); done != shared.end()) {
        plan = done->second;
        continue;
      }
      if (op == logical.reader) {
        apply_reader(*op, plan);
        require_same_rows(plan, logical.fingerprint);
      } else {
        apply_verb(*op, plan);
      }
      if (uses[op.get()] > 1) shared.emplace(op.get(), plan);
    }
    require_same_rows(plan, logical.final_fingerprint);
    plan.indexes.received.reset();
    plan.replaying = false;
    opened.push_back(std::make_shared<const Plan>(std::move(plan)));
  }
  return opened;
}

Dataset replay(const LogicalPlan& logical, const storage::Indexes& indexes) {
  return Dataset(replay(std::vector{logical}, indexes).front());
}

}  // namespace headrace::dataset
