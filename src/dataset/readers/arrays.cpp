#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "formats/memory/array_source.h"

namespace headrace::dataset {

struct FromArrays {
  Schema schema;
  std::vector<Buffer> values;

  /// For each array that is left out of `values`, where a process of this host can map it from.
  std::vector<std::optional<storage::FileRegion>> regions;

  std::string
      stamp;  ///< A random name for these arrays, whose fingerprint covers only their types.

  void apply_edit(const ReaderEdit& edit) {
    if (!edit.region) return;
    for (Buffer& array : values) {
      if (regions.emplace_back(edit.region(array))) array = {};
    }
  }

  void apply(Plan& plan) {
    for (size_t i = 0; i < regions.size(); ++i) {
      if (const auto& region = regions[i]) values.at(i) = storage::map_region(*region);
    }
    regions.clear();
    plan.set_source(formats::array_source(schema, values));
    if (stamp.empty()) stamp = random_fingerprint();
    plan.stamp = stamp;
    for (const Buffer& array : values) {
      plan.array_hashes.emplace_back(
          std::async(std::launch::deferred, formats::sampled_hash, std::vector{array}));
    }
    plan.holds_rows = true;
  }
};
HEADRACE_FIELDS(FromArrays, schema, values, regions, stamp)
HEADRACE_OP(FromArrays)

}  // namespace headrace::dataset

namespace headrace {

Dataset from_arrays(const Schema& schema, const std::vector<Buffer>& values) {
  return dataset::read_with(dataset::FromArrays{schema, values});
}

}  // namespace headrace
