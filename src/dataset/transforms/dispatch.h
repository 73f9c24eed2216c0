#pragma once

#include <memory>
#include <vector>

#include "dataset/executor.h"

namespace headrace::dataset {

/// The work that one part of a `concat` leaves for after the shuffle.
struct PartWork {
  Executor executor;
  std::vector<size_t> inputs;  ///< For each input of the executor, which of the transform's it is.
};

/// Gives each row to the work of its own part. The first input holds the int32 index of that part.
/// The executors of all parts have the same outputs.
std::shared_ptr<const Transform> dispatch_transform(std::vector<PartWork> parts);

}  // namespace headrace::dataset
