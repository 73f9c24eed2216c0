#include "dataset/readers/concat.h"

#include <set>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/executor.h"
#include "dataset/logical/define_op.h"
#include "dataset/mix/mixture.h"
#include "dataset/plan_source.h"
#include "formats/views/concat_source.h"
#include "headrace/warning.h"

namespace headrace::dataset {

namespace {

/// Joins the parts' rows. With an opener, it reads the `wanted` columns through their row stores.
formats::SourcePtr join_sources(const std::vector<std::shared_ptr<const Plan>>& parts,
                                const ConcatColumns& columns, std::span<const int> wanted,
                                const StoreOpener* opener) {
  std::vector<formats::SourcePtr> sources;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Plan& part = *parts[i];
    formats::SourcePtr source = part.source;
    if (opener != nullptr && part.rows() > 0) {
      std::vector<NodePtr> nodes;
      for (const int column : wanted) nodes.push_back(columns.of_parts[i][column]);
      const std::vector<int> read = Executor::whole(nodes).source_columns();
      if (!read.empty()) source = part.open(read, *opener);
    }
    sources.push_back(plan_source(source, columns.of_parts[i]));
  }
  return formats::concat_source(std::move(sources));
}

void add_part(Plan& plan, const Plan& part, std::string_view verb) {
  for (const auto& [name, count] : part.random_transforms)
    plan.random_transforms[name] = std::max(plan.random_transforms[name], count);
  const std::string differing = add_image_columns(plan.image_columns, part.image_columns);
  const auto is_it = [&](const NodePtr& node) {
    return node->field.name == differing && !node->lineage.mapped;
  };
  if (!plan.replaying && std::ranges::any_of(part.columns, is_it)) {
    warn(
        fmt::format("{} joins parts whose decode_image left column '{}' on different scales or in "
                    "different box formats; give them the same mode, Normalize and box format",
                    verb, differing));
  }
  plan.maps = std::max(plan.maps, part.maps);
  plan.categories += part.categories;
  plan.stamp = Fingerprint().add(plan.stamp).add(part.stamp).hex();
  plan.ordered_filters.insert(part.ordered_filters.begin(), part.ordered_filters.end());
  plan.holds_rows |= part.holds_rows;
  std::ranges::copy(part.array_hashes, std::back_inserter(plan.array_hashes));
  plan.indexes.outdated |= part.indexes.outdated;
  plan.indexes.carried.insert(part.indexes.carried.begin(), part.indexes.carried.end());
}

}  // namespace

void join_plans(Plan& plan, const std::vector<std::shared_ptr<const Plan>>& parts,
                const JoinNames& names) {
  std::set<std::vector<std::string>> classes;
  for (const auto& part : parts) {
    add_part(plan, *part, names.verb);
    if (!part->classes.empty()) classes.insert(part->classes);
  }
  if (classes.size() == 1) plan.classes = *classes.begin();
  const auto columns = std::make_shared<const ConcatColumns>(
      concat_columns(parts, names, /*warns=*/!plan.replaying));
  plan.source = join_sources(parts, *columns, {}, nullptr);
  for (NodePtr node : columns->joined) {
    if (!node->transform) {
      auto measured = std::make_shared<Node>(*node);
      measured->value_widths = {plan.source->value_width(node->source_column)};
      node = std::move(measured);
    }
    plan.columns.push_back(std::move(node));
  }
  if (std::ranges::none_of(parts, [](const auto& part) { return bool{part->open_stores}; })) return;
  plan.open_stores = [parts, columns](std::span<const int> wanted, const StoreOpener& opener) {
    return join_sources(parts, *columns, wanted, &opener);
  };
}

Concat Concat::of(const std::vector<Dataset>& datasets) {
  Concat concat;
  for (const Dataset& part : datasets) concat.opened.value.push_back(part.plan());
  return concat;
}

void Concat::apply_edit(const ReaderEdit& edit) {
  edit_plans(parts, edit);
  opened.value.clear();
}

const std::vector<std::shared_ptr<const Plan>>& Concat::open(const Plan& plan) {
  if (opened.value.empty()) opened.value = replay(parts, plan.indexes);
  parts.clear();
  for (const auto& part : opened.value) parts.push_back(part->logical);
  return opened.value;
}

void Concat::apply(Plan& plan) {
  const auto& plans = open(plan);
  if (plans.empty()) fail<ArgumentError>("concat needs at least one dataset");
  for (const auto& part : plans) require_unmixed(*part, "concat()");
  join_plans(plan, plans, {"concat"});
}

HEADRACE_OP(Concat)

}  // namespace headrace::dataset

namespace headrace {

Dataset concat(const std::vector<Dataset>& datasets) {
  if (datasets.size() == 1) return datasets.front();
  return dataset::read_with(dataset::Concat::of(datasets));
}

}  // namespace headrace
