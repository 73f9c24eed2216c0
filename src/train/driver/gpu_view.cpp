#include "train/driver/gpu_view.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace headrace::train {

GpuView rotated_view(std::string_view visible, int64_t gpus, int64_t first, int64_t index) {
  std::vector<std::string> names;
  for (int64_t gpu = 0; gpu < gpus; ++gpu) {
    const std::string_view name = visible.substr(0, visible.find(','));
    names.push_back(name.empty() ? std::to_string(gpu) : std::string(name));
    visible.remove_prefix(std::min(name.size() + 1, visible.size()));
  }
  std::ranges::rotate(names, names.begin() + first);
  return {names[index], index, fmt::to_string(fmt::join(names, ","))};
}

GpuView view_beside(std::vector<GpuView> neighbours, const std::string& own,
                    std::span<const std::string> reserved) {
  // CUDA refuses a list that names a GPU twice, so workers that share one also share its index.
  const auto sharer = std::ranges::find(neighbours, own, &GpuView::own);
  if (sharer != neighbours.end()) return *sharer;
  std::ranges::sort(neighbours, {}, &GpuView::index);
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (name != own && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  int64_t index = 0;
  for (const GpuView& neighbour : neighbours) {
    if (neighbour.index == index) ++index;
    add(neighbour.own);
  }
  for (const std::string& name : reserved) add(name);
  names.insert(names.begin() + index, own);
  return {own, index, fmt::to_string(fmt::join(names, ","))};
}

}  // namespace headrace::train
