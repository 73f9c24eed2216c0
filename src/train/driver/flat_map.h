#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace headrace::train {

/// A map from increasing ids, stored as a sorted vector so that iteration is fast.
template <typename Value>
class FlatMap {
 public:
  /// `id` must be above all earlier ones.
  Value& add(int64_t id) { return entries_.emplace_back(id, Value()).second; }

  [[nodiscard]] auto* find(int64_t id) { return value_in(entries_, id); }
  [[nodiscard]] auto* find(int64_t id) const { return value_in(entries_, id); }
  Value& at(int64_t id) { return *find(id); }
  [[nodiscard]] const Value& at(int64_t id) const { return *find(id); }

  std::optional<Value> extract(int64_t id) {
    if (find(id) == nullptr) return std::nullopt;
    std::optional<Value> value = std::move(at(id));
    std::erase_if(entries_, [id](const Entry& entry) { return entry.first == id; });
    return value;
  }

  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }

 private:
  using Entry = std::pair<int64_t, Value>;

  static auto* value_in(auto& entries, int64_t id) {
    const auto found = std::ranges::lower_bound(entries, id, {}, &Entry::first);
    return found != entries.end() && found->first == id ? &found->second : nullptr;
  }

  std::vector<Entry> entries_;
};

}  // namespace headrace::train
