#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"

namespace headrace::dataset {

/// The numbers from 0 to `rows`, as the column "index". A map turns each into the sample that a
/// dataset of another library has there.
struct SampleIndices {
  int64_t rows = 0;
  std::string title;        ///< That dataset's name in messages.
  std::string fingerprint;  ///< Stands for which samples it has, and in which order.

  void apply(Plan& plan) const;
};
HEADRACE_FIELDS(SampleIndices, rows, title, fingerprint)
HEADRACE_OP(SampleIndices)

namespace {

class IndexSource : public formats::Source {
 public:
  explicit IndexSource(const SampleIndices& indices) {
    // A cache is filled a block on each thread, so even a small dataset has several.
    const int64_t block_rows = std::max<int64_t>(16, divide_up(indices.rows, int64_t{4096}));
    while (manifest_.rows() < indices.rows) {
      const int64_t left = indices.rows - manifest_.rows();
      manifest_.block_starts.push_back(manifest_.rows() + std::min(block_rows, left));
    }
    manifest_.schema = {{.name = "index", .dtype = DType::kInt64}};
    manifest_.row_bytes = sizeof(int64_t);
    manifest_.cell_bytes = {manifest_.row_bytes};
    manifest_.fingerprint =
        Fingerprint().add("indices").add(indices.fingerprint).add(indices.rows).hex();
    manifest_.title = indices.title;
    manifest_.random_access = true;
    manifest_.in_memory = true;
  }

  void take(std::span<const int64_t> ids, std::span<const int> /*columns*/, std::span<Column> out,
            const BufferPool& /*pool*/) const override {
    for (const Column& column : out) std::ranges::copy(ids, column.values.as<int64_t>().begin());
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }
  [[nodiscard]] std::string identity() const override { return manifest_.fingerprint; }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("sample {} of {}", id, manifest_.title);
  }
};

}  // namespace

void SampleIndices::apply(Plan& plan) const {
  if (rows < 0) fail<ArgumentError>("a dataset cannot have {} rows", rows);
  plan.set_source(std::make_shared<IndexSource>(*this));
  plan.holds_rows = true;
}

}  // namespace headrace::dataset
