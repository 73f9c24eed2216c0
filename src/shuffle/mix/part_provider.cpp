#include "shuffle/mix/part_provider.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/column/row_copy.h"
#include "core/for_each_group.h"
#include "shuffle/mix/part_stream.h"

namespace headrace::shuffle {
namespace {

class PartProvider : public RowProvider {
 public:
  PartProvider(const std::vector<Part>& parts, const order::MixOrder* mix,
               const order::StepSequence& sequence, dataset::StageMetrics& metrics)
      : parts_(parts),
        mix_(mix),
        sequence_(sequence),
        metrics_(metrics),
        schema_(dataset::schema_of(parts.front().pipeline.executor.outputs())),
        all_columns_(schema_.size()) {
    std::iota(all_columns_.begin(), all_columns_.end(), 0);
    std::vector<int64_t> counts;
    for (const Part& part : parts) {
      if (!part.stream) continue;
      if (counts.empty()) counts = counts_before(sequence.start().step);
      streams_.try_emplace(part.source, part.pipeline, *part.stream, part.schedule,
                           mix->spec(part.source), counts[part.source]);
    }
  }

  void fetch(const RowRequest& request, std::span<Column> out, const BufferPool& pool) override {
    std::vector<int32_t> part_of_row;
    part_of_row.reserve(request.ids.size());
    for (const int64_t id : request.ids) {
      part_of_row.push_back(static_cast<int32_t>(
          std::ranges::upper_bound(parts_, id, {}, &Part::first_id) - parts_.begin() - 1));
    }
    for (size_t i = 0; i < out.size(); ++i) {
      if (schema_[i].ragged()) out[i].cells.resize(request.ids.size());
    }
    std::vector<int64_t> wanted;
    for_each_group(part_of_row, [&](int32_t index, std::span<const int64_t> rows) {
      const Part& part = parts_[index];
      wanted.clear();
      for (const int64_t row : rows)
        wanted.push_back(part.stream ? request.sources[row]
                                     : request.ids[row] - part.first_id + part.first_stored_id);
      if (part.stream) return streams_.at(part.source).fetch(wanted, rows, out, pool);
      const std::vector<Column> own = take(part, wanted, pool);
      for (size_t i = 0; i < out.size(); ++i) scatter_rows(own[i], schema_[i], rows, out[i]);
    });
  }

  void retire(int64_t global_step) override {
    if (streams_.empty()) return;
    const std::vector<int64_t> counts = counts_before(global_step);
    for (auto& [source, stream] : streams_) stream.retire(counts[source]);
  }

 private:
  [[nodiscard]] std::vector<int64_t> counts_before(int64_t global_step) const {
    return mix_->counts(sequence_.epoch_of(global_step),
                        sequence_.schedule().positions(sequence_.step_of(global_step)).begin);
  }

  std::vector<Column> take(const Part& part, std::span<const int64_t> ids, const BufferPool& pool) {
    std::vector<Column> outputs;
    for (const Field& field : schema_)
      outputs.push_back(allocate_column(field, std::ssize(ids), pool));
    if (part.store) {
      part.store->take(ids, all_columns_, outputs, pool);
      return outputs;
    }
    const dataset::ScanPipeline& pipeline = part.pipeline;
    const formats::Source& source = *pipeline.input.source;
    std::vector<Column> inputs = pipeline.executor.make_inputs(std::ssize(ids), outputs, pool);
    source.take(ids, pipeline.input.columns, inputs, pool);
    dataset::BadRows bad(/*tolerated=*/pipeline.executor.writes_reasons());
    pipeline.executor.run(std::move(inputs), outputs, {ids, pipeline.seed, 0, source, pool, bad});
    if (!source.manifest().stored) metrics_.rows_read += std::ssize(ids);
    return outputs;
  }

  const std::vector<Part>& parts_;
  const order::MixOrder* mix_;
  const order::StepSequence& sequence_;
  dataset::StageMetrics& metrics_;
  Schema schema_;
  std::vector<int> all_columns_;
  std::map<int32_t, PartStream> streams_;  ///< By source.
};

class PartProviderFactory : public RowProviderFactory {
 public:
  PartProviderFactory(std::vector<Part> parts, const order::MixOrder* mix,
                      dataset::StageMetrics& metrics)
      : parts_(std::move(parts)), mix_(mix), metrics_(metrics) {}

  std::unique_ptr<RowProvider> provider(const order::StepSequence& sequence) override {
    return std::make_unique<PartProvider>(parts_, mix_, sequence, metrics_);
  }

  [[nodiscard]] int64_t memory_bytes() const override {
    int64_t bytes = 0;
    for (const Part& part : parts_) bytes += part.stream ? part.stream->memory_bytes() : 0;
    return bytes;
  }

 private:
  std::vector<Part> parts_;
  const order::MixOrder* mix_;
  dataset::StageMetrics& metrics_;
};

}  // namespace

std::unique_ptr<RowProviderFactory> part_provider_factory(std::vector<Part> parts,
                                                          const order::MixOrder* mix,
                                                          dataset::StageMetrics& metrics) {
  return std::make_unique<PartProviderFactory>(std::move(parts), mix, metrics);
}

}  // namespace headrace::shuffle
