#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/executor.h"
#include "dataset/records/record_layout.h"
#include "dataset/store/stage_metrics.h"

namespace headrace::dataset {

/// Some columns of a source, in the order in which an executor takes them.
struct Projection {
  std::shared_ptr<const formats::Source> source;
  std::vector<int> columns;
};

/// What goes into a store or a shuffle: an input, and the transforms that come first. Immutable.
struct ScanPipeline {
  /// Random transforms draw as in epoch 0 of `draw_seed`.
  ScanPipeline(Projection from, Executor transforms, uint64_t draw_seed);

  [[nodiscard]] const formats::Manifest& manifest() const { return input.source->manifest(); }

  /// Returns the same pipeline, made `spacious` if a reader then needs no more than it is given.
  [[nodiscard]] ScanPipeline within(int64_t bytes_for_a_reader) const;

  /// An estimate if records are ragged. Saturates far above any real size.
  [[nodiscard]] int64_t bytes_of(int64_t rows) const;

  /// The mean size of a record within one block, and of the `rows` largest by that measure.
  [[nodiscard]] int64_t record_bytes_in(int64_t block) const;
  [[nodiscard]] int64_t heaviest_record_bytes(int64_t rows) const;

  /// As many rows of a block as stay in a CPU's cache from decoding to packing.
  [[nodiscard]] int64_t tile_rows(int64_t block) const;

  /// How many readers keep `cpus` busy: more, if they wait for a network.
  [[nodiscard]] int reading_threads(int cpus) const;

  /// Equal for pipelines that give the same records. The first call may ask storage about every
  /// file.
  [[nodiscard]] const std::string& key() const;

  Projection input;
  Executor executor;
  uint64_t seed;
  RecordLayout layout;
  std::string signature;  ///< Equal for pipelines that compute the same from the same source.
  int64_t record_bytes;   ///< The mean.
  int64_t reader_bytes;   ///< The most memory that one `ScanReader` holds.

  /// Whether readers spend memory on speed: on results for the entries of dictionaries, and on
  /// larger tiles for many columns.
  bool spacious = false;

 private:
  struct LazyKey {
    std::mutex mutex;
    std::string text;
  };
  std::shared_ptr<LazyKey> key_ = std::make_shared<LazyKey>();
};

/// With `skip_bad_rows`, bad rows keep their places, and one more output holds their reasons.
ScanPipeline make_pipeline(formats::SourcePtr source, Executor executor, bool skip_bad_rows,
                           uint64_t seed);

/// Reads a pipeline a tile at a time, on one thread at a time.
class ScanReader {
 public:
  using Visit = std::function<void(Range ids, std::span<const Column> columns)>;

  /// `pipeline` and `metrics` outlive the reader.
  ScanReader(const ScanPipeline& pipeline, StageMetrics& metrics)
      : ScanReader(pipeline, metrics, BufferPool(pipeline.reader_bytes)) {
    owns_pool_ = true;
  }
  ScanReader(const ScanPipeline& pipeline, StageMetrics& metrics, BufferPool pool)
      : pipeline_(pipeline), metrics_(metrics), pool_(std::move(pool)) {}
  ScanReader(const ScanReader&) = delete;
  ScanReader& operator=(const ScanReader&) = delete;
  ~ScanReader();

  /// Visits `ids`, which lie in one block unless the source has random access. The block stays
  /// open, for a next call to go on from `ids.end`, until `until` is reached. Returns the seconds
  /// spent outside `visit`.
  double read(Range ids, int64_t until, const Visit& visit);

  /// The rows that the open block can go on to; empty if none is open.
  [[nodiscard]] Range ahead() const { return scanner_ ? ahead_ : Range{}; }

  /// For a visitor's own tile-sized buffers.
  [[nodiscard]] const BufferPool& pool() const { return pool_; }

 private:
  void fit_tiles_to(std::span<const Column> tile, int64_t rows);
  void count_memory();

  const ScanPipeline& pipeline_;
  StageMetrics& metrics_;
  BufferPool pool_;
  bool owns_pool_ = false;
  int64_t counted_bytes_ = 0;  ///< Its part of `StageMetrics::reader_bytes`.
  std::unique_ptr<formats::Scanner> scanner_;
  Range ahead_;
  int64_t function_rows_ = 8;  ///< The most rows of a tile, if a user's function is called.
  int64_t ragged_rows_ = std::numeric_limits<int64_t>::max();  ///< The most, by the last tile.
};

/// One tile of a `ParallelScan`.
struct Tile {
  Range ids;
  std::span<const Column> columns;
  const BufferPool& pool;  ///< The thread's own.
  int worker;
};

/// Reads all of a pipeline on several threads, with a progress bar.
struct ParallelScan {
  std::string title;
  int threads = 1;
  int64_t epoch = 0;
  Stage visit_stage = Stage::kRead;  ///< What the time in `visit` counts as.

  /// Whether anybody is waiting for the scan just now. If not, no progress is shown.
  std::function<bool()> awaited = [] { return true; };

  std::optional<std::vector<Range>> only;  ///< Ids to read instead of all, each within a block.

  void run(const ScanPipeline& pipeline, StageMetrics& metrics,
           const std::function<void(const Tile&)>& visit) const;
};

}  // namespace headrace::dataset
