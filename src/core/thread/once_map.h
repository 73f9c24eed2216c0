#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/thread/cancellation.h"
#include "core/thread/locked_cache.h"

namespace headrace::inline core {

/// Values that are slow to make, by key. One thread makes a value while the others that want it
/// wait, and can be cancelled. If making it throws, the next thread tries. All are dropped once
/// there are too many.
template <typename Value>
class OnceMap {
 public:
  template <typename Make>
  std::shared_ptr<const Value> get(const std::string& key, const Make& make) const {
    const std::shared_ptr<Slot> kept = slots_.with([&](auto& slots) {
      constexpr size_t kMaxValues = 4096;
      if (slots.size() >= kMaxValues && !slots.contains(key)) slots.clear();
      return slots.try_emplace(key, std::make_shared<Slot>()).first->second;
    });
    Slot& slot = *kept;
    std::unique_lock lock(slot.mutex);
    wait_cancellably(slot.made, lock, [&] { return !slot.making; });
    if (slot.value) return slot.value;
    slot.making = true;
    lock.unlock();
    Making making{slot};
    return making.value = std::make_shared<const Value>(make());
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::condition_variable made;
    bool making = false;
    std::shared_ptr<const Value> value;
  };

  struct Making {
    Slot& slot;
    std::shared_ptr<const Value> value;
    ~Making() {
      const std::scoped_lock lock(slot.mutex);
      slot.value = value;
      slot.making = false;
      slot.made.notify_all();
    }
  };

  LockedCache<std::map<std::string, std::shared_ptr<Slot>>> slots_;
};

}  // namespace headrace::inline core
