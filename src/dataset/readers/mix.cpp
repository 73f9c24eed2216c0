#include <set>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/mix/mixture.h"
#include "dataset/readers/concat.h"
#include "dataset/transforms/constant.h"
#include "headrace/adapter/named_ops.h"

namespace headrace::dataset {
namespace {

using MixedPlans = std::vector<std::shared_ptr<const Plan>>;

/// Rows that are not packed can be mixed with packs. Each then counts as a pack of one document.
void add_pack_columns(MixedPlans& parts, const std::string& name, int64_t first, int64_t step) {
  const auto find = [&](const Plan& part) {
    const auto found = std::ranges::find_if(
        part.columns, [&](const NodePtr& node) { return node->field.name == name; });
    return found == part.columns.end() ? nullptr : *found;
  };
  const auto packed = std::ranges::find_if(parts, [&](const auto& part) { return !!find(*part); });
  if (packed == parts.end()) return;
  const Field field = find(**packed)->field;
  if (field.ragged() || field.dtype != DType::kInt64 || field.shape.size() != 1) return;
  for (auto& part : parts) {
    if (find(*part)) continue;
    const auto pads = [](const OpPtr& verb) { return verb->name() == "Pad"; };
    if (std::ranges::any_of(part->logical.verbs, pads)) {
      fail<ArgumentError>(
          "mix cannot join packs with rows from pad(), whose padding would count as tokens; pack "
          "those rows too, with method='best_fit' to keep each whole");
    }
    auto extended = std::make_shared<Plan>(*part);
    extended->columns.push_back(counting_node(field, first, step));
    part = std::move(extended);
  }
}

void add_sources(Mixture& mixture, int32_t key, const Plan& part, int64_t first_id,
                 const std::vector<double>& shares) {
  const std::string name = name_of_key(mixture.keys[key]);
  const formats::Manifest& manifest = part.source->manifest();
  if (!part.mixture) {
    mixture.sources.push_back({name, manifest.fingerprint, manifest.row_bytes, key, shares});
    mixture.rows.push_back({.block_starts = manifest.block_starts, .first_id = first_id});
    return;
  }
  const Mixture& classes = *part.mixture;
  if (classes.stages.size() > 1 || classes.rows.front().members.empty()) {
    fail<ArgumentError>(
        "the source '{}' is a mix itself, or has weights that change; give all the datasets to one "
        "mix",
        name);
  }
  for (size_t i = 0; i < classes.sources.size(); ++i) {
    Mixture::Source& source = mixture.sources.emplace_back(classes.sources[i]);
    source.name = name + "/" + source.name;
    source.key = key;
    source.shares = shares;
    for (double& share : source.shares) share *= classes.sources[i].shares.front();
    mixture.rows.emplace_back(classes.rows[i]).first_id = first_id;
  }
}

}  // namespace

struct Mix {
  Concat datasets;
  std::vector<Value> keys;
  MixOptions options;

  void apply_edit(const ReaderEdit& edit) { datasets.apply_edit(edit); }

  void apply(Plan& plan) {
    MixedPlans parts = datasets.open(plan);
    if (parts.empty() || parts.size() != keys.size())
      fail<ArgumentError>("mix needs at least one dataset, and a key for each");
    auto mixture = std::make_shared<Mixture>();
    mixture->keys = keys;
    std::vector<int64_t> sizes;
    JoinNames names{"mix"};
    for (size_t i = 0; i < parts.size(); ++i) {
      sizes.push_back(parts[i]->epoch_rows());
      names.parts.push_back(to_string(keys[i]));
    }
    const std::vector<std::vector<double>> shares = mixture->weigh(options, sizes, sizes);
    int64_t first_id = 0;
    for (int32_t key = 0; key < std::ssize(keys); ++key) {
      const size_t first = mixture->sources.size();
      add_sources(*mixture, key, *parts[key], first_id, shares[key]);
      for (Mixture::Source& source : std::span(mixture->sources).subspan(first))
        source.arrays = parts[key]->array_hashes.empty() ? nullptr : parts[key];
      first_id += parts[key]->rows();
    }
    std::set<std::string_view> seen;
    for (const Mixture::Source& source : mixture->sources) {
      if (!seen.insert(source.name).second)
        fail<ArgumentError>("two sources of the mix are called '{}'", source.name);
    }
    add_pack_columns(parts, "position_ids", 0, 1);
    add_pack_columns(parts, "segment_ids", 1, 0);
    join_plans(plan, parts, names);
    plan.array_hashes.clear();  // The cursor has a hash for each source instead.
    plan.mixture = std::move(mixture);
  }
};
HEADRACE_FIELDS(Mix, datasets, keys, options)
HEADRACE_OP(Mix)

}  // namespace headrace::dataset

namespace headrace {

Dataset mix(const std::vector<Value>& keys, const std::vector<Dataset>& datasets,
            const MixOptions& options) {
  return dataset::read_with(dataset::Mix{dataset::Concat::of(datasets), keys, options});
}

Dataset call_mix(const std::vector<Dataset>& datasets, std::string_view arguments) {
  const auto call = dataset::from_json<dataset::Mix>(dataset::Json::from_cbor(arguments));
  return mix(call.keys, datasets, call.options);
}

}  // namespace headrace
