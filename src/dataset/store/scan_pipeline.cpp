#include "dataset/store/scan_pipeline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "core/fingerprint.h"
#include "core/progress.h"
#include "core/stopwatch.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"

namespace headrace::dataset {
namespace {

int64_t tile_rows_for(const ScanPipeline& pipeline, int64_t row_bytes) {
  // A wide table would spend its time entering each column's decoder, so it gets a larger tile.
  const int64_t columns = pipeline.spacious ? std::ssize(pipeline.input.columns) : 0;
  const int64_t wanted = std::clamp<int64_t>(32 * columns, 256, 1024);
  const int64_t most_bytes = std::max(2 * kMiB, 6 * kKiB * columns);
  const int64_t rows = std::max(384 * kKiB / row_bytes, std::min(wanted, most_bytes / row_bytes));
  return std::clamp<int64_t>(std::min(rows, pipeline.manifest().rows()), 1, 8192);
}

/// A row on its way through a reader: as read, as transformed, and packed.
int64_t working_bytes(const ScanPipeline& pipeline, int64_t record_bytes) {
  return std::max<int64_t>(pipeline.executor.working_bytes() + record_bytes - pipeline.record_bytes,
                           1);
}

int64_t tile_bytes(const ScanPipeline& pipeline) {
  const int64_t record_bytes = pipeline.heaviest_record_bytes(1);
  const int64_t row_bytes = working_bytes(pipeline, record_bytes);
  return tile_rows_for(pipeline, row_bytes) * (row_bytes + record_bytes + 16);
}

/// Cuts up the blocks that would leave threads idle at the end. Entering a block in the middle
/// costs some reading, so parts stay large, unless a user's function takes the time. Tiny blocks,
/// such as image files, are joined.
std::vector<Range> parts_of(const ScanPipeline& pipeline, std::span<const Range> blocks,
                            int64_t rows, int threads) {
  const int64_t small_share = divide_up(rows, int64_t{8} * threads);
  const int64_t least = std::max<int64_t>(16 * kMiB / pipeline.executor.working_bytes(), 1);
  const int64_t most = pipeline.executor.calls_function()
                           ? std::max<int64_t>(small_share, 16)
                           : std::max(least, divide_up(rows, threads));
  const bool joins = pipeline.manifest().random_access && !pipeline.manifest().remote;
  std::vector<Range> parts;
  for (const Range ids : blocks) {
    if (joins && !parts.empty() && parts.back().end == ids.begin &&
        ids.end - parts.back().begin <= std::min<int64_t>(small_share, 64)) {
      parts.back().end = ids.end;
      continue;
    }
    const int64_t count = divide_up(ids.size(), most);
    for (int64_t i = 0; i < count; ++i) {
      const Range part = even_part(ids.size(), count, i);
      parts.push_back({ids.begin + part.begin, ids.begin + part.end});
    }
  }
  return parts;
}

}  // namespace

ScanPipeline::ScanPipeline(Projection from, Executor transforms, uint64_t draw_seed)
    : input(std::move(from)),
      executor(std::move(transforms)),
      seed(draw_seed),
      layout(schema_of(executor.outputs())),
      record_bytes(layout.fixed_bytes()) {
  Fingerprint hash;
  for (const NodePtr& node : executor.outputs()) {
    hash.add(node->signature).add(node->field.type_name());
    if (node->random) hash.add(static_cast<int64_t>(seed));
    if (node->field.ragged()) record_bytes += node->cell_bytes;
  }
  for (size_t i = 0; i < executor.outputs().size(); ++i) {
    const std::vector<uint8_t>& widths = executor.outputs()[i]->narrowed_widths;
    if (!widths.empty()) layout.set_codec(i, NarrowCodec(widths));
  }
  signature = hash.hex();
  reader_bytes = input.source->scanner_bytes(input.columns) + tile_bytes(*this);
}

ScanPipeline ScanPipeline::within(int64_t bytes_for_a_reader) const {
  ScanPipeline faster = *this;
  faster.spacious = true;
  faster.reader_bytes +=
      executor.dictionary_bytes(*input.source) + tile_bytes(faster) - tile_bytes(*this);
  return !spacious && faster.reader_bytes <= bytes_for_a_reader ? faster : *this;
}

ScanPipeline make_pipeline(formats::SourcePtr source, Executor executor, bool skip_bad_rows,
                           uint64_t seed) {
  std::vector<int> columns = executor.source_columns();
  const auto has_gaps = [&](int column) { return source->may_have_gaps(column); };
  if (skip_bad_rows && (executor.finds_bad_rows() || std::ranges::any_of(columns, has_gaps)))
    executor = executor.writing_reasons();
  return {{std::move(source), std::move(columns)}, std::move(executor), seed};
}

const std::string& ScanPipeline::key() const {
  const std::scoped_lock lock(key_->mutex);
  if (key_->text.empty()) {
    const std::string files = input.source->identity() + executor.files_identity();
    key_->text = Fingerprint().add(files).add(signature).hex();
  }
  return key_->text;
}

int64_t ScanPipeline::bytes_of(int64_t rows) const {
  return std::min(rows, (int64_t{1} << 58) / record_bytes) * record_bytes;
}

int64_t ScanPipeline::record_bytes_in(int64_t block) const {
  int64_t bytes = record_bytes;
  for (size_t i = 0; layout.ragged() && i < input.columns.size(); ++i) {
    const int column = input.columns[i];
    if (!manifest().schema[column].ragged()) continue;
    bytes += input.source->cell_bytes(block, column) - manifest().cell_bytes[column];
  }
  return std::max(bytes, layout.fixed_bytes());
}

int64_t ScanPipeline::heaviest_record_bytes(int64_t rows) const {
  if (!layout.ragged()) return record_bytes;
  std::map<int64_t, int64_t, std::greater<>> rows_by_size;
  for (int64_t block = 0; block < manifest().blocks(); ++block) {
    rows_by_size[record_bytes_in(block)] += manifest().block_ids(block).size();
  }
  double bytes = 0;
  int64_t counted = 0;
  for (const auto& [size, count] : rows_by_size) {
    const int64_t taken = std::min(count, rows - counted);
    bytes += static_cast<double>(size) * static_cast<double>(taken);
    counted += taken;
  }
  return static_cast<int64_t>(std::ceil(bytes / static_cast<double>(counted)));
}

int64_t ScanPipeline::tile_rows(int64_t block) const {
  return tile_rows_for(*this, working_bytes(*this, record_bytes_in(block)));
}

int ScanPipeline::reading_threads(int cpus) const {
  if (!manifest().remote) return cpus;
  // A scanner of large blocks has many reads in flight by itself; small ones need a thread each.
  const bool small_blocks = bytes_of(manifest().rows() / manifest().blocks()) < 4 * kMiB;
  return small_blocks ? std::max(64, cpus) : 2 * cpus;
}

ScanReader::~ScanReader() {
  metrics_.reader_bytes -= counted_bytes_;
}

/// In a block that is sorted by length, the last rows are many times as large as the mean.
void ScanReader::fit_tiles_to(std::span<const Column> tile, int64_t rows) {
  const int64_t record_bytes = pipeline_.layout.packed_bytes(tile, rows) / rows;
  ragged_rows_ = tile_rows_for(pipeline_, working_bytes(pipeline_, record_bytes));
}

void ScanReader::count_memory() {
  const int64_t bytes = owns_pool_ ? pool_.peak_bytes() : 0;
  if (bytes == counted_bytes_) return;
  const int64_t all = metrics_.reader_bytes += bytes - counted_bytes_;
  counted_bytes_ = bytes;
  int64_t peak = metrics_.peak_reader_bytes;
  while (peak < all && !metrics_.peak_reader_bytes.compare_exchange_weak(peak, all)) {
  }
}

double ScanReader::read(Range ids, int64_t until, const Visit& visit) {
  Stopwatch watch;
  double seconds = 0;
  const formats::Source& source = *pipeline_.input.source;
  // After a failure the scanner's place is unknown, so it is put back only on success.
  std::unique_ptr<formats::Scanner> scanner = std::move(scanner_);
  if (!scanner || ahead_.begin != ids.begin || ahead_.end < ids.end) {
    scanner.reset();
    ahead_ = {ids.begin, until};
    // The base class scans by `take`, which can go on from one block into the next.
    const bool one_block =
        until <= source.manifest().block_ids(source.manifest().block_of(ids.begin)).end;
    scanner = one_block ? source.scan(ahead_, pipeline_.input.columns, pool_)
                        : source.Source::scan(ahead_, pipeline_.input.columns, pool_);
  }
  const int64_t tile_rows = pipeline_.tile_rows(source.manifest().block_of(ids.begin));
  const bool decodes = std::ranges::any_of(pipeline_.executor.outputs(), &Node::after_shuffle);
  const bool calls_function = pipeline_.executor.calls_function();
  std::vector<int64_t> tile_ids;
  while (ahead_.begin < ids.end) {
    check_cancelled();
    const int64_t rows = std::min(tile_rows, calls_function ? function_rows_ : ragged_rows_);
    const Range tile{ahead_.begin, std::min(ids.end, ahead_.begin + rows)};
    tile_ids.resize(tile.size());
    std::iota(tile_ids.begin(), tile_ids.end(), tile.begin);
    std::vector<Column> outputs(pipeline_.executor.outputs().size());
    BadRows bad(/*tolerated=*/pipeline_.executor.writes_reasons());
    const RowContext context{tile_ids, pipeline_.seed, 0, source, pool_, bad};
    Executor::Work work = pipeline_.executor.read(*scanner, outputs, context, pipeline_.spacious);
    const Stopwatch running;
    pipeline_.executor.finish(work, outputs, context);
    if (decodes) metrics_.early_decode_seconds += running.seconds();
    // Calls stay short enough for the progress bar to move.
    if (calls_function && running.seconds() < 0.1)
      function_rows_ = std::max(function_rows_, 2 * tile.size());
    if (pipeline_.layout.ragged()) fit_tiles_to(outputs, tile.size());
    if (!source.manifest().stored) metrics_.rows_read += tile.size();
    ahead_.begin = tile.end;
    seconds += watch.lap();
    visit(tile, outputs);
    count_memory();
    watch.lap();
  }
  if (ahead_.size() > 0) scanner_ = std::move(scanner);
  return seconds;
}

void ParallelScan::run(const ScanPipeline& pipeline, StageMetrics& metrics,
                       const std::function<void(const Tile&)>& visit) const {
  std::vector<Range> blocks = only.value_or(std::vector<Range>());
  for (int64_t block = 0; !only && block < pipeline.manifest().blocks(); ++block)
    blocks.push_back(pipeline.manifest().block_ids(block));
  int64_t rows = 0;
  for (const Range ids : blocks) rows += ids.size();
  const std::vector<Range> parts = parts_of(pipeline, blocks, rows, threads);
  Progress progress(title, rows, "rows");
  std::vector<std::optional<ScanReader>> readers(threads);
  parallel_for(std::ssize(parts), threads, [&](int64_t index, int worker) {
    const Stopwatch watch;
    std::optional<ScanReader>& held = readers[worker];
    ScanReader& reader = held ? *held : held.emplace(pipeline, metrics);
    const double read_seconds = reader.read(parts[index], parts[index].end,
                                            [&](Range ids, std::span<const Column> columns) {
                                              visit({ids, columns, reader.pool(), worker});
                                              progress.add(ids.size(), awaited());
                                            });
    const bool apart = visit_stage != Stage::kRead;
    metrics.add(Stage::kRead, epoch, apart ? read_seconds : watch.seconds());
    if (apart) metrics.add(visit_stage, epoch, watch.seconds() - read_seconds);
  });
}

}  // namespace headrace::dataset
