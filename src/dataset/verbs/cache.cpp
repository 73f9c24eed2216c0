#include <set>

#include "dataset/logical/define_op.h"
#include "dataset/plan_source.h"
#include "dataset/store/scan_pipeline.h"
#include "dataset/store/stored_columns.h"
#include "dataset/transforms/carried_nulls.h"
#include "dataset/verbs/cache.h"
#include "headrace/warning.h"

namespace headrace::dataset {

namespace {

/// Adds `node` to the columns of a store, and returns the node that reads it from there.
NodePtr read_from_store(const NodePtr& node, std::vector<NodePtr>& stored) {
  Lineage lineage = node->lineage;
  lineage.costly_cache |= node->after_shuffle;
  stored.push_back(node);
  return std::make_shared<Node>(Node{.field = node->field,
                                     .cell_bytes = node->cell_bytes,
                                     .signature = node->signature,
                                     .vocabulary = node->vocabulary,
                                     .lineage = std::move(lineage),
                                     .source_column = static_cast<int>(stored.size()) - 1});
}

}  // namespace

void add_cache(Plan& plan) {
  const auto below = std::make_shared<const Plan>(plan);
  std::vector<NodePtr> stored;
  for (auto* nodes : {&plan.columns, &plan.hidden}) {
    for (NodePtr& node : *nodes) {
      const auto carried = split_nulls(node, *plan.source);
      node = carried ? joined_nulls({read_from_store(carried->values, stored),
                                     read_from_store(carried->nulls, stored)},
                                    /*after_shuffle=*/false)
                     : read_from_store(node, stored);
    }
  }
  plan.source = plan_source(plan.source, stored);
  plan.open_stores = [below, stored, computed = plan.source](std::span<const int> wanted,
                                                             const StoreOpener& opener) {
    // The order is fixed, so that loaders which want the same columns share a store.
    const std::set<int> distinct(wanted.begin(), wanted.end());
    const std::vector<int> columns(distinct.begin(), distinct.end());
    std::vector<NodePtr> nodes;
    nodes.reserve(columns.size());
    for (const int column : columns) nodes.push_back(stored[column]);
    // Without a random column the store serves every seed, so it must not depend on one.
    const uint64_t seed = std::ranges::any_of(nodes, &Node::random) ? opener.seed : 0;
    const Executor executor = Executor::whole(std::move(nodes));
    const formats::SourcePtr input = below->open(executor.source_columns(), opener);
    const ScanPipeline pipeline = make_pipeline(input, executor, opener.skip_bad_rows, seed);
    // A store with the reasons of bad rows and one without bad rows give the same, so either
    // serves.
    if (opener.is_built && !opener.is_built(pipeline)) {
      const ScanPipeline other = make_pipeline(input, executor, !opener.skip_bad_rows, seed);
      if (other.signature != pipeline.signature && opener.is_built(other))
        return stored_columns(opener.open(other), *computed, columns);
    }
    return stored_columns(opener.open(pipeline), *computed, columns);
  };
}

struct Cache {
  static void apply(Plan& plan) {
    const auto drawn = std::ranges::find_if(plan.columns, &Node::random);
    if (drawn != plan.columns.end() && !plan.replaying) {
      const std::string& name = (*drawn)->field.name;
      const ImageColumn* const known = plan.image_column(name);
      const std::string& image = known != nullptr ? known->image : name;
      warn(fmt::format(
          "cache() after a random transform freezes epoch 0's draws for each row of column '{}'. "
          "{}",
          name,
          plan.maps > 0
              ? "For fresh ones, cache() first; if a mapped function draws nothing, pass it "
                "random=False, or a version"
              : fmt::format(
                    "For fresh ones, write decode_image('{0}').cache().decode_image('{0}', ...)"
                    ", with any mode, exif_orientation and masks in the first call too",
                    image)));
    }
    add_cache(plan);
  }
};
HEADRACE_FIELDS(Cache)
HEADRACE_OP(Cache)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::cache() const {
  return dataset::extend_with(*this, dataset::Cache{});
}

}  // namespace headrace
