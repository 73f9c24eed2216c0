#include "formats/parquet/decode/shared_pages.h"

#include <algorithm>

namespace headrace::formats {

std::shared_ptr<SharedPages::Slot> SharedPages::slot_for(int leaf, int64_t offset,
                                                         std::type_index type) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Slot>>& slots = slots_[leaf];
  std::erase_if(slots, [](const std::shared_ptr<Slot>& slot) {
    if (slot.use_count() > 1) return false;
    const std::scoped_lock slot_lock(slot->mutex);
    return slot->page.expired();
  });
  const auto found = std::ranges::find_if(slots, [&](const std::shared_ptr<Slot>& slot) {
    return slot->offset == offset && slot->type == type;
  });
  if (found != slots.end()) return *found;
  const std::shared_ptr<Slot>& slot = slots.emplace_back(std::make_shared<Slot>());
  slot->offset = offset;
  slot->type = type;
  return slot;
}

}  // namespace headrace::formats
