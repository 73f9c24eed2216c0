#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace::dataset {

/// Best fit decreasing: each item, from the largest down, goes in the fullest bin that has room.
/// Returns the bin of each item, which is named by the index of the item that opened it. The sizes
/// are from 1 to `capacity`.
std::vector<uint32_t> best_fit_bins(std::span<const uint32_t> sizes, uint32_t capacity);

}  // namespace headrace::dataset
