#include "dataset/store/row_store.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "dataset/store/row_store_source.h"
#include "headrace/byte_size.h"
#include "headrace/warning.h"
#include "storage/cache/host_cache.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kPlaceBytes = sizeof(RecordPlace);

std::string describe(const ScanPipeline& pipeline) {
  std::string text =
      fmt::format("{} rows of {}:", pipeline.manifest().rows(), pipeline.manifest().title);
  constexpr size_t kMaxColumns = 4;
  const std::vector<NodePtr>& columns = pipeline.executor.outputs();
  for (size_t i = 0; i < std::min(columns.size(), kMaxColumns); ++i) {
    text += fmt::format("{} {} {}", i == 0 ? "" : ",", columns[i]->field.name,
                        columns[i]->field.type_name());
  }
  return columns.size() > kMaxColumns ? text + ", ..." : text;
}

class Builder {
 public:
  Builder(const ScanPipeline& pipeline, const Resources& limits, StageMetrics& metrics)
      : pipeline_(pipeline), limits_(limits), metrics_(metrics) {}

  /// `resident` says that the entry lives in memory, and so counts against the budget even if it is
  /// not mapped.
  int64_t build(storage::CacheEntryWriter& writer, bool resident) {
    const int64_t bytes = store_bytes(pipeline_);
    const bool fits = bytes + pipeline_.reader_bytes <= limits_.memory_bytes;
    const bool mapped = fits && !pipeline_.layout.ragged();
    const int64_t room = limits_.memory_bytes - (mapped || resident ? bytes : 0);
    const ParallelScan scan{
        .title = "loading " + pipeline_.manifest().title,
        .threads = static_cast<int>(std::clamp<int64_t>(
            room / pipeline_.reader_bytes, 1, pipeline_.reading_threads(limits_.shared_threads)))};
    if (pipeline_.layout.ragged()) return write_ragged(writer, scan);

    writer.reserve(bytes);
    const Buffer mapping = mapped ? writer.map(bytes) : Buffer();
    scan.run(pipeline_, metrics_, [&](const Tile& tile) {
      const int64_t offset = tile.ids.begin * pipeline_.record_bytes;
      if (mapped) {
        pipeline_.layout.pack(tile.columns, tile.ids.size(), mapping.data() + offset);
      } else {
        writer.write(offset, pack(tile).as<std::byte>());
      }
    });
    return bytes;
  }

 private:
  [[nodiscard]] Buffer pack(const Tile& tile) const {
    Buffer records =
        tile.pool.allocate(pipeline_.layout.packed_bytes(tile.columns, tile.ids.size()));
    pipeline_.layout.pack(tile.columns, tile.ids.size(), records.data());
    return records;
  }

  int64_t write_ragged(storage::CacheEntryWriter& writer, const ParallelScan& scan) {
    std::atomic<int64_t> end = pipeline_.manifest().rows() * kPlaceBytes;
    // Files' sizes are known, and so refused at once if too large; decoded sizes are a guess.
    const bool guessed = std::ranges::any_of(pipeline_.executor.outputs(), [](const NodePtr& node) {
      return node->field.kind == Kind::kImage || (node->after_shuffle && node->field.ragged());
    });
    writer.reserve(guessed ? end.load() : store_bytes(pipeline_));
    scan.run(pipeline_, metrics_, [&](const Tile& tile) {
      const Buffer records = pack(tile);
      const int64_t offset = end.fetch_add(records.size());
      writer.write(offset, records.as<std::byte>());
      std::vector<RecordPlace> places;
      for (int64_t at = 0; at < records.size(); at += places.back().bytes) {
        places.push_back({offset + at, pipeline_.layout.record_bytes(records.data() + at)});
      }
      writer.write(tile.ids.begin * kPlaceBytes, std::as_bytes(std::span(places)));
    });
    return end;
  }

  const ScanPipeline& pipeline_;
  Resources limits_;
  StageMetrics& metrics_;
};

storage::CacheEntry find_or_build(const ScanPipeline& pipeline, const Resources& limits,
                                  StageMetrics& metrics) {
  Builder builder(pipeline, limits, metrics);
  std::string trouble;
  bool building = false;
  try {
    return storage::HostCache().open_or_build(pipeline.key(), describe(pipeline),
                                              [&](storage::CacheEntryWriter& writer) {
                                                building = true;
                                                return builder.build(writer, /*resident=*/false);
                                              });
  } catch (const storage::NoSpaceError& error) {
    trouble = error.what();
  } catch (const IoError& error) {
    if (building) throw;  // The dataset's own files would fail again.
    trouble = error.what();
  }
  constexpr std::string_view kRemedy =
      "Set HEADRACE_CACHE_DIR to a folder with room, or raise HEADRACE_CACHE_SIZE";
  try {
    storage::CacheEntry entry = storage::build_in_memory(
        limits.private_bytes - pipeline.reader_bytes, [&](storage::CacheEntryWriter& writer) {
          return builder.build(writer, /*resident=*/true);
        });
    warn(fmt::format("{}, so this process holds its own copy of '{}'. {}", trouble,
                     pipeline.manifest().title, kRemedy));
    return entry;
  } catch (const storage::NoSpaceError& error) {
    fail<storage::NoSpaceError>("cannot cache '{}': {}, and {}. {}", pipeline.manifest().title,
                                trouble, error.what(), kRemedy);
  }
}

}  // namespace

int64_t store_bytes(const ScanPipeline& pipeline) {
  const int64_t rows = pipeline.manifest().rows();
  return pipeline.bytes_of(rows) + (pipeline.layout.ragged() ? rows * kPlaceBytes : 0);
}

bool row_store_is_built(const ScanPipeline& pipeline) {
  const std::string& key = pipeline.key();
  try {
    return storage::HostCache().open(key).has_value();
  } catch (const Error&) {
    return false;  // Building the store reports what is wrong with the cache.
  }
}

RowStore open_row_store(const ScanPipeline& pipeline, const Resources& limits,
                        StageMetrics& metrics) {
  storage::CacheEntry entry = find_or_build(pipeline, limits, metrics);
  const int64_t bytes = entry.size();
  const bool mapped = bytes <= limits.memory_bytes;
  return {row_store_source(pipeline, std::move(entry), mapped), mapped ? bytes : 0};
}

}  // namespace headrace::dataset
