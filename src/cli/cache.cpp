#include "cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "headrace/byte_size.h"
#include "headrace/cache.h"
#include "headrace/printable.h"

namespace headrace::cli {
namespace {

std::string age_of(const CacheEntryInfo& entry) {
  using namespace std::chrono_literals;
  const auto age = std::max(std::chrono::system_clock::now().time_since_epoch() -
                                std::chrono::nanoseconds(entry.last_used_ns),
                            0ns);
  if (age < 1min) return fmt::format("{}s", age / 1s);
  if (age < 1h) return fmt::format("{}m", age / 1min);
  if (age < 24h) return fmt::format("{}h", age / 1h);
  return fmt::format("{}d", age / 24h);
}

std::string total_of(const std::vector<CacheEntryInfo>& entries) {
  int64_t bytes = 0;
  for (const CacheEntryInfo& entry : entries) bytes += entry.bytes;
  return fmt::format("{} in {} {}", format_bytes(bytes), entries.size(),
                     entries.size() == 1 ? "entry" : "entries");
}

}  // namespace

std::string cache_listing() {
  const CacheInfo cache = inspect_cache();
  std::string text = fmt::format("Folder: {}\nLimit:  {}\nTotal:  {}\n", printable(cache.folder),
                                 format_bytes(cache.limit_bytes), total_of(cache.entries));
  constexpr const char* kLine = "{:>9}  {:>5}  {:<6}  {}\n";
  if (!cache.entries.empty()) text += '\n' + fmt::format(kLine, "SIZE", "AGE", "IN USE", "CONTENT");
  for (const CacheEntryInfo& entry : cache.entries) {
    text += fmt::format(kLine, format_bytes(entry.bytes), age_of(entry),
                        entry.in_use ? "yes" : "no", printable(entry.description));
  }
  return text;
}

std::string clear_cache_and_report() {
  std::string text = fmt::format("Removed {}\n", total_of(clear_cache()));
  if (const auto kept = inspect_cache().entries; !kept.empty()) {
    const bool in_use = std::ranges::all_of(kept, &CacheEntryInfo::in_use);
    text += fmt::format("Kept {}{}\n", total_of(kept), in_use ? ", in use" : "");
  }
  return text;
}

}  // namespace headrace::cli
