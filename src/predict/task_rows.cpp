#include "predict/task_rows.h"

#include <algorithm>
#include <exception>

#include "dataset/transforms/carried_nulls.h"
#include "formats/views/view_source.h"
#include "headrace/adapter/predict.h"

namespace headrace::predict {
namespace {

class RangeSource : public formats::ViewSource {
 public:
  RangeSource(formats::SourcePtr origin, Range ids)
      : ViewSource(std::move(origin)), first_(ids.begin) {
    const formats::Manifest& whole = origin_->manifest();
    for (int64_t block = whole.block_of(first_); manifest_.rows() < ids.size(); ++block)
      manifest_.block_starts.push_back(std::min(whole.block_ids(block).end, ids.end) - first_);
    manifest_.fingerprint = Fingerprint().add(whole.fingerprint).add(first_).add(ids.end).hex();
  }

  [[nodiscard]] std::unique_ptr<formats::Scanner> scan(Range ids, std::span<const int> columns,
                                                       const BufferPool& pool) const override {
    return origin_->scan({first_ + ids.begin, first_ + ids.end}, columns, pool);
  }

 private:
  [[nodiscard]] int64_t origin_id(int64_t id) const override { return first_ + id; }

  int64_t first_;
};

class NotBuilt : public std::exception {};

formats::SourcePtr open_if_built(const Plan& plan, std::span<const int> columns,
                                 const dataset::StoreOpener& opener) {
  dataset::StoreOpener finder = opener;
  finder.open = [&](const dataset::ScanPipeline& pipeline) {
    if (!opener.is_built(pipeline)) throw NotBuilt();
    return opener.open(pipeline);
  };
  try {
    return plan.open(columns, finder);
  } catch (const NotBuilt&) {
    return plan.source;
  }
}

}  // namespace

Plan without_building_caches(Plan plan) {
  if (!plan.open_stores) return plan;
  // Looking for a store may ask storage about every file, and all tasks want the same columns.
  plan.open_stores = [below = std::make_shared<const Plan>(plan),
                      found = std::make_shared<formats::SourcePtr>()](
                         std::span<const int> columns, const dataset::StoreOpener& opener) {
    if (!*found) *found = open_if_built(*below, columns, opener);
    return *found;
  };
  return plan;
}

Dataset rows_of_task(Plan plan, Range ids) {
  if (ids.size() < plan.rows()) {
    plan.id_origin = {plan.source, ids.begin};
    plan.add_view([ids](formats::SourcePtr source) {
      return std::make_shared<RangeSource>(std::move(source), ids);
    });
  }
  return Dataset(std::make_shared<const Plan>(std::move(plan)));
}

}  // namespace headrace::predict

namespace headrace {

Dataset with_null_columns(const Dataset& dataset, const std::string& suffix) {
  auto plan = std::make_shared<Plan>(*dataset.plan());
  dataset::require_readable(plan->columns);
  for (size_t i = 0; i < dataset.plan()->columns.size(); ++i) {
    // A transform that cannot pass nulls on, such as a decoder, has made bad rows of them.
    const dataset::NodePtr column = plan->columns[i];
    const auto& transform = column->transform;
    if (transform && !transform->takes_nulls() && !column->field.verbatim) continue;
    const auto carried = dataset::split_any_nulls(column, *plan->source);
    if (!carried) continue;
    auto nulls = std::make_shared<dataset::Node>(*carried->nulls);
    nulls->field.name += suffix;
    plan->columns[i] = carried->values;
    plan->columns.push_back(std::move(nulls));
  }
  return Dataset(std::move(plan));
}

}  // namespace headrace
