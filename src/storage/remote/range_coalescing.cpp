#include "storage/remote/range_coalescing.h"

#include <algorithm>

namespace headrace::storage {
namespace {

/// For all stretches together. At 50 ms a request, this is 300 MB/s.
constexpr int64_t kAheadBytes = 16 * kMiB;
constexpr int64_t kMinPieceBytes = 128 * kKiB;
constexpr int64_t kMaxRequestBytes = 4 * kMiB;

/// Unwanted bytes that cost less to fetch than a request of its own does.
constexpr int64_t kGapBytes = 16 * kKiB;

/// A share by length, as all stretches run out together, but enough for a read to be ready whole.
int64_t piece_bytes_for(const ReadRange& stretch, int64_t all_bytes) {
  const double share = static_cast<double>(stretch.bytes.size()) / static_cast<double>(all_bytes);
  const auto bytes = static_cast<int64_t>(share * kAheadBytes / FetchPlan::kPiecesAhead);
  return std::clamp(std::max(bytes, stretch.read_bytes / 2), kMinPieceBytes, kMaxRequestBytes);
}

bool is_short(const ReadRange& stretch, int64_t piece_bytes) {
  const int64_t most = std::min(FetchPlan::kPiecesAhead * piece_bytes, kMiB);
  return stretch.bytes.size() <= (stretch.wanted == stretch.bytes ? most : kMinPieceBytes);
}

void add_request(std::vector<Range>& requests, Range bytes) {
  if (!requests.empty() && bytes.begin - requests.back().end <= kGapBytes &&
      bytes.end - requests.back().begin <= kMaxRequestBytes) {
    requests.back().end = std::max(requests.back().end, bytes.end);
  } else {
    requests.push_back(bytes);
  }
}

}  // namespace

FetchPlan::FetchPlan(std::span<const ReadRange> ranges, int64_t file_bytes) : ways(ranges.size()) {
  if (ranges.empty()) return;
  int64_t all_bytes = 1;
  for (const ReadRange& stretch : ranges) all_bytes += stretch.bytes.size();
  std::vector<size_t> short_ones;
  int64_t last_piece_bytes = 0;
  for (size_t i = 0; i < ranges.size(); ++i) {
    ways[i].piece_bytes = piece_bytes_for(ranges[i], all_bytes);
    if (is_short(ranges[i], ways[i].piece_bytes)) {
      short_ones.push_back(i);
    } else {
      memory_bytes += std::min(ranges[i].bytes.size(), kPiecesAhead * ways[i].piece_bytes);
      if (ranges[i].bytes.end == file_bytes) last_piece_bytes = ways[i].piece_bytes;
    }
  }
  std::ranges::sort(short_ones, {}, [&](size_t i) { return ranges[i].bytes.begin; });
  for (const size_t i : short_ones) {
    add_request(requests, ranges[i].bytes);
    ways[i].request = static_cast<int>(requests.size()) - 1;
  }
  add_request(requests, {std::max<int64_t>(file_bytes - 1, 0), file_bytes});
  for (const Range& request : requests) memory_bytes += request.size();
  // Buffers come in size classes, and a read to the file's end passes through a second one.
  memory_bytes += (memory_bytes / 16) + requests.back().size() + last_piece_bytes;
}

}  // namespace headrace::storage
