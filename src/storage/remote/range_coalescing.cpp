#include "storage/remote/range_coalescing.h"

#include <algorithm>

namespace headrace::storage {
namespace {

/// The bytes to fetch ahead, for all ranges together. At 50 ms a request, this gives 300 MB/s.
constexpr int64_t kAheadBytes = 16 * kMiB;
constexpr int64_t kMinRequestBytes = 128 * kKiB;
constexpr int64_t kMaxRequestBytes = 4 * kMiB;

/// Up to this many unwanted bytes between two ranges cost less to fetch than a second request does.
constexpr int64_t kMaxHoleBytes = 16 * kKiB;

/// Each range gets a share of `kAheadBytes` by its length, since all ranges run out together. The
/// share is raised if needed, so that one read is fetched whole.
int64_t request_bytes_for(const ReadRange& read_range, int64_t all_bytes) {
  const double share =
      static_cast<double>(read_range.bytes.size()) / static_cast<double>(all_bytes);
  const auto bytes = static_cast<int64_t>(share * kAheadBytes / FetchPlan::kRequestsAhead);
  return std::clamp(std::max(bytes, read_range.read_bytes / 2), kMinRequestBytes, kMaxRequestBytes);
}

bool is_short(const ReadRange& read_range, int64_t request_bytes) {
  const int64_t max_bytes = std::min(FetchPlan::kRequestsAhead * request_bytes, kMiB);
  return read_range.bytes.size() <=
         (read_range.wanted == read_range.bytes ? max_bytes : kMinRequestBytes);
}

void add_request(std::vector<Range>& requests, Range bytes) {
  if (!requests.empty() && bytes.begin - requests.back().end <= kMaxHoleBytes &&
      bytes.end - requests.back().begin <= kMaxRequestBytes) {
    requests.back().end = std::max(requests.back().end, bytes.end);
  } else {
    requests.push_back(bytes);
  }
}

}  // namespace

FetchPlan::FetchPlan(std::span<const ReadRange> ranges, int64_t file_bytes)
    : range_plans(ranges.size()) {
  if (ranges.empty()) return;
  int64_t all_bytes = 1;
  for (const ReadRange& read_range : ranges) all_bytes += read_range.bytes.size();
  std::vector<size_t> short_ones;
  for (size_t i = 0; i < ranges.size(); ++i) {
    range_plans[i].request_bytes = request_bytes_for(ranges[i], all_bytes);
    if (is_short(ranges[i], range_plans[i].request_bytes)) {
      short_ones.push_back(i);
    } else {
      memory_bytes +=
          std::min(ranges[i].bytes.size(), kRequestsAhead * range_plans[i].request_bytes);
    }
  }
  std::ranges::sort(short_ones, {}, [&](size_t i) { return ranges[i].bytes.begin; });
  for (const size_t i : short_ones) {
    add_request(requests, ranges[i].bytes);
    range_plans[i].request = static_cast<int>(requests.size()) - 1;
  }
  add_request(requests, {std::max<int64_t>(file_bytes - 1, 0), file_bytes});
  for (const Range& request : requests) memory_bytes += request.size();
  memory_bytes += memory_bytes / 16;  // The pool rounds buffers up to size classes.
}

}  // namespace headrace::storage
