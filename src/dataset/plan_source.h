#pragma once

#include <memory>
#include <vector>

#include "dataset/executor.h"

namespace headrace::dataset {

/// A source whose columns are the `nodes` over `origin`. It has the rows and blocks of `origin`,
/// and draws as in epoch 0 of seed 0. Nulls stay nulls, and a bad row has a gap in every column.
formats::SourcePtr plan_source(formats::SourcePtr origin, std::vector<NodePtr> nodes);

/// Scans the outputs of `executor` in the same way. `origin` must outlive the scanner.
std::unique_ptr<formats::Scanner> plan_scanner(const formats::Source& origin,
                                               std::shared_ptr<const Executor> executor, Range ids,
                                               const BufferPool& pool);

}  // namespace headrace::dataset
