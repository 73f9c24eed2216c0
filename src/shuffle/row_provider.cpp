#include "shuffle/row_provider.h"

namespace headrace::shuffle {
namespace {

class DirectProvider : public RowProvider {
 public:
  DirectProvider(const dataset::Projection& input, dataset::StageMetrics& metrics)
      : input_(input), metrics_(metrics) {}

  void fetch(const RowRequest& request, std::span<Column> out, const BufferPool& pool) override {
    input_.source->take(request.ids, input_.columns, out, pool);
    if (!input_.source->manifest().stored) metrics_.rows_read += std::ssize(request.ids);
  }

  void retire(int64_t /*global_step*/) override {}

 private:
  const dataset::Projection& input_;
  dataset::StageMetrics& metrics_;
};

class DirectProviderFactory : public RowProviderFactory {
 public:
  DirectProviderFactory(dataset::Projection input, dataset::StageMetrics& metrics)
      : input_(std::move(input)), metrics_(metrics) {}

  std::unique_ptr<RowProvider> provider(const order::StepSequence& /*sequence*/) override {
    return std::make_unique<DirectProvider>(input_, metrics_);
  }

  [[nodiscard]] int64_t memory_bytes() const override { return 0; }

 private:
  dataset::Projection input_;
  dataset::StageMetrics& metrics_;
};

}  // namespace

std::unique_ptr<RowProviderFactory> direct_provider_factory(dataset::Projection input,
                                                            dataset::StageMetrics& metrics) {
  return std::make_unique<DirectProviderFactory>(std::move(input), metrics);
}

}  // namespace headrace::shuffle
