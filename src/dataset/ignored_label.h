#pragma once

#include <cstdint>

namespace headrace::dataset {

/// The default `ignore_index` of PyTorch's cross entropy.
inline constexpr int64_t kIgnoredLabel = -100;

}  // namespace headrace::dataset
