#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace headrace::inline core {

/// Calls `visit(group, indices)` for each number in `groups`, with the places at which it stands in
/// ascending order. The numbers are not negative.
template <typename Visit>
void for_each_group(std::span<const int32_t> groups, const Visit& visit) {
  if (groups.empty()) return;
  std::vector<int64_t> indices(groups.size());
  if (const int64_t most = std::ranges::max(groups); most > 4 * std::ssize(groups)) {
    std::iota(indices.begin(), indices.end(), 0);
    std::ranges::sort(indices, {}, [&](int64_t i) { return std::pair(groups[i], i); });
  } else {
    std::vector<int64_t> starts(most + 2);
    for (const int32_t group : groups) ++starts[group + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int64_t i = 0; i < std::ssize(groups); ++i) indices[starts[groups[i]]++] = i;
  }
  for (size_t first = 0, end = 0; first < indices.size(); first = end) {
    const int32_t group = groups[indices[first]];
    while (end < indices.size() && groups[indices[end]] == group) ++end;
    visit(group, std::span<const int64_t>(indices).subspan(first, end - first));
  }
}

}  // namespace headrace::inline core
