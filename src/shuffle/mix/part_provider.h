#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "order/mix_order.h"
#include "shuffle/row_provider.h"

namespace headrace::shuffle {

/// Consecutive ids of a plan's source, and the way to get their rows. A part that has no `store`
/// and no `stream` is taken from the pipeline's source.
struct Part {
  dataset::ScanPipeline pipeline;
  int64_t first_id = 0;

  formats::SourcePtr store;  ///< It holds the pipeline's outputs, perhaps after those of others.
  int64_t first_stored_id = 0;

  /// It gives the passes of the mix's `source`, in the steps of `schedule`.
  std::unique_ptr<RowProviderFactory> stream;
  int32_t source = 0;
  order::Schedule schedule;
};

/// The strategy for a `RowPicker` whose rows cannot all be taken straight from local files. The
/// pipelines of `parts` have the same outputs. `mix` is needed only for streams, and must outlive
/// the factory.
std::unique_ptr<RowProviderFactory> part_provider_factory(std::vector<Part> parts,
                                                          const order::MixOrder* mix,
                                                          dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
