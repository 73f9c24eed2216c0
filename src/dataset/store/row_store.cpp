#include "dataset/store/row_store.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "dataset/store/row_store_source.h"
#include "headrace/byte_size.h"
#include "headrace/warning.h"
#include "storage/cache/host_cache.h"

namespace headrace {
namespace {

constexpr int64_t kPlaceBytes = sizeof(RecordPlace);

std::string describe(const Feed& feed) {
  std::string text = fmt::format("{} rows of {}:", feed.manifest().rows(), feed.manifest().title);
  constexpr size_t kMostColumns = 4;
  const std::vector<NodePtr>& columns = feed.program.outputs();
  for (size_t i = 0; i < std::min(columns.size(), kMostColumns); ++i) {
    text += fmt::format("{} {} {}", i == 0 ? "" : ",", columns[i]->field.name,
                        columns[i]->field.type_name());
  }
  return columns.size() > kMostColumns ? text + ", ..." : text;
}

class Builder {
 public:
  Builder(const Feed& feed, const Resources& limits, Meter& meter)
      : feed_(feed), limits_(limits), meter_(meter) {}

  /// `resident` says that the draft is in memory however it is written.
  int64_t build(EntryDraft& draft, bool resident) {
    const int64_t bytes = store_bytes(feed_);
    const bool fits = bytes + feed_.reader_bytes <= limits_.memory_bytes;
    const bool mapped = fits && !feed_.layout.ragged();
    const int64_t room = limits_.memory_bytes - (mapped || resident ? bytes : 0);
    const FeedScan scan{
        .title = "loading " + feed_.manifest().title,
        .threads = static_cast<int>(std::clamp<int64_t>(
            room / feed_.reader_bytes, 1, feed_.reading_threads(limits_.shared_threads)))};
    if (feed_.layout.ragged()) return write_ragged(draft, scan);

    draft.reserve(bytes);
    const Buffer mapping = mapped ? draft.map(bytes) : Buffer();
    scan.run(feed_, meter_, [&](const Tile& tile) {
      const int64_t offset = tile.ids.begin * feed_.record_bytes;
      if (mapped) {
        feed_.layout.pack(tile.columns, tile.ids.size(), mapping.data() + offset);
      } else {
        draft.write(offset, pack(tile).as<std::byte>());
      }
    });
    return bytes;
  }

 private:
  [[nodiscard]] Buffer pack(const Tile& tile) const {
    Buffer records = tile.pool.allocate(feed_.layout.packed_bytes(tile.columns, tile.ids.size()));
    feed_.layout.pack(tile.columns, tile.ids.size(), records.data());
    return records;
  }

  int64_t write_ragged(EntryDraft& draft, const FeedScan& scan) {
    std::atomic<int64_t> end = feed_.manifest().rows() * kPlaceBytes;
    // Files' sizes are known, and so refused at once if too large; decoded sizes are a guess.
    const bool guessed = std::ranges::any_of(feed_.program.outputs(), [](const NodePtr& node) {
      return node->field.kind == Kind::kImage;
    });
    draft.reserve(guessed ? end.load() : store_bytes(feed_));
    scan.run(feed_, meter_, [&](const Tile& tile) {
      const Buffer records = pack(tile);
      const int64_t offset = end.fetch_add(records.size());
      draft.write(offset, records.as<std::byte>());
      std::vector<RecordPlace> places;
      for (int64_t at = 0; at < records.size(); at += places.back().bytes) {
        places.push_back({offset + at, feed_.layout.record_bytes(records.data() + at)});
      }
      draft.write(tile.ids.begin * kPlaceBytes, std::as_bytes(std::span(places)));
    });
    return end;
  }

  const Feed& feed_;
  Resources limits_;
  Meter& meter_;
};

Entry find_or_build(const Feed& feed, const Resources& limits, Meter& meter) {
  Builder builder(feed, limits, meter);
  std::string trouble;
  bool building = false;
  try {
    return HostCache().open_or_build(feed.key, describe(feed), [&](EntryDraft& draft) {
      building = true;
      return builder.build(draft, /*resident=*/false);
    });
  } catch (const NoSpaceError& error) {
    trouble = error.what();
  } catch (const IoError& error) {
    if (building) throw;  // The dataset's own files would fail again.
    trouble = error.what();
  }
  constexpr std::string_view kRemedy =
      "Set HEADRACE_CACHE_DIR to a folder with room, or raise HEADRACE_CACHE_SIZE";
  try {
    Entry entry = build_in_memory(limits.private_bytes - feed.reader_bytes, [&](EntryDraft& draft) {
      return builder.build(draft, /*resident=*/true);
    });
    warn(fmt::format("{}, so this process holds its own copy of '{}'. {}", trouble,
                     feed.manifest().title, kRemedy));
    return entry;
  } catch (const NoSpaceError& error) {
    fail<NoSpaceError>("cannot cache '{}': {}, and {}. {}", feed.manifest().title, trouble,
                       error.what(), kRemedy);
  }
}

}  // namespace

int64_t store_bytes(const Feed& feed) {
  const int64_t rows = feed.manifest().rows();
  return feed.bytes_of(rows) + (feed.layout.ragged() ? rows * kPlaceBytes : 0);
}

RowStore open_row_store(const Feed& feed, const Resources& limits, Meter& meter) {
  Entry entry = find_or_build(feed, limits, meter);
  const int64_t bytes = entry.size();
  const bool mapped = bytes <= limits.memory_bytes;
  return {row_store_source(feed, std::move(entry), mapped), mapped ? bytes : 0};
}

}  // namespace headrace
