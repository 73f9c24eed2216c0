#include "dataset/mix/mixture.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "headrace/printable.h"
#include "order/mix_cursor.h"

namespace headrace::dataset {
namespace {

std::string shown_key(const Value& key) {
  return printable(to_string(key));
}

std::vector<double> weights_by_key(const MixStage& stage, const std::vector<Value>& keys,
                                   bool needs_all) {
  if (stage.sources.size() != stage.weights.size())
    fail<ArgumentError>("a stage of a mix needs a weight for each source that it names");
  std::map<std::string, double> given;
  for (size_t i = 0; i < stage.sources.size(); ++i) {
    if (!std::isfinite(stage.weights[i]) || stage.weights[i] < 0) {
      fail<ArgumentError>("the weight of {} must be a finite number from 0 up, not {}",
                          shown_key(stage.sources[i]), stage.weights[i]);
    }
    given[shown_key(stage.sources[i])] = stage.weights[i];
  }
  std::vector<double> weights;
  std::string lacking;
  for (const Value& key : keys) {
    const auto found = given.extract(shown_key(key));
    weights.push_back(found ? found.mapped() : 0);
    if (!found && lacking.empty()) lacking = shown_key(key);
  }
  if (!given.empty()) {
    fail<ArgumentError>("the weights name {}, which is no source; the first source is {}",
                        given.begin()->first, shown_key(keys.front()));
  }
  if (needs_all && !lacking.empty())
    fail<ArgumentError>("the weights lack {}; to leave it out, give it the weight 0", lacking);
  return weights;
}

}  // namespace

std::vector<std::vector<double>> Mixture::weigh(const MixOptions& options,
                                                std::span<const int64_t> sizes,
                                                std::span<const int64_t> defaults) {
  epoch_rows = options.rows.value_or(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
  std::vector<MixStage> given = options.weights;
  if (given.empty()) given.push_back({0, keys, {defaults.begin(), defaults.end()}});
  std::vector<std::vector<double>> shares(keys.size());
  for (const MixStage& stage : given) {
    if (stages.empty() ? stage.position != 0
                       : stage.position <= stages.back() || stage.position >= order::kMaxTurns) {
      fail<ArgumentError>("the positions of the weights must start at 0 and rise, but one is {}",
                          stage.position);
    }
    stages.push_back(stage.position);
    const std::vector<double> weights = weights_by_key(stage, keys, given.size() == 1);
    // The sum must not depend on the order of the sources.
    std::vector<double> sorted = weights;
    std::ranges::sort(sorted);
    const double total = std::accumulate(sorted.begin(), sorted.end(), 0.0);
    if (total == 0 || !std::isfinite(total))
      fail<ArgumentError>("a mix needs rows, and weights whose sum is finite and above 0");
    for (size_t key = 0; key < keys.size(); ++key) {
      if (weights[key] > 0 && sizes[key] == 0) {
        fail<ArgumentError>("the source {} has no rows, so its weight must be 0",
                            shown_key(keys[key]));
      }
      shares[key].push_back(weights[key] / total);
    }
  }
  if (epoch_rows < 1 || epoch_rows > order::kMaxTurns / 1024) {
    fail<ArgumentError>("an epoch of a mix has from 1 to {} rows, not {}", order::kMaxTurns / 1024,
                        epoch_rows);
  }
  return shares;
}

Cursor Mixture::first_cursor(Shuffle shuffle, uint64_t seed, int64_t lanes,
                             int64_t window_rows) const {
  Cursor cursor{.order = {shuffle, seed}, .rows = epoch_rows, .mix = {.stages = stages}};
  for (size_t i = 0; i < sources.size(); ++i) {
    const Source& source = sources[i];
    const OrderSpec spec =
        order::resolve_order(shuffle, seed, lanes, window_rows, source.row_bytes);
    // A power of ten keeps shares such as 0.7 exact.
    std::vector<int64_t> weights;
    weights.reserve(source.shares.size());
    for (const double share : source.shares)
      weights.push_back(share > 0 ? std::max<int64_t>(std::llround(share * 1e12), 1) : 0);
    cursor.mix.sources.push_back(
        {source.name, rows[i].rows(),
         source.arrays
             ? Fingerprint().add(source.fingerprint).add(source.arrays->content_hash()).hex()
             : source.fingerprint,
         spec.lanes, spec.window_rows, std::move(weights)});
  }
  return cursor;
}

void Mixture::to_keys(std::span<int32_t> indices) const {
  for (int32_t& index : indices) index = sources[index].key;
}

std::string name_of_key(const Value& key) {
  const auto* const text = std::get_if<std::string>(&key);
  return text != nullptr ? printable(*text) : to_string(key);
}

void require_unmixed(const Plan& plan, std::string_view verb) {
  if (!plan.mixture) return;
  fail<ArgumentError>(
      "{} cannot follow mix() or balance(), whose rows differ from epoch to epoch; apply it to the "
      "datasets before you mix them",
      verb);
}

}  // namespace headrace::dataset

namespace headrace {

std::vector<Value> Dataset::sources() const {
  return plan_->mixture ? plan_->mixture->keys : std::vector<Value>();
}

}  // namespace headrace
