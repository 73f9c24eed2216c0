#include "shuffle/row_provider.h"

namespace headrace {
namespace {

class DirectSupply : public Supply {
 public:
  DirectSupply(const Input& input, Meter& meter) : input_(input), meter_(meter) {}

  void fetch(const Piece& piece, std::span<Column> out, const BufferPool& pool) override {
    input_.source->take(piece.ids, input_.columns, out, pool);
    if (!input_.stored) meter_.rows_read += std::ssize(piece.ids);
  }

  void retire(int64_t /*tick*/) override {}

 private:
  const Input& input_;
  Meter& meter_;
};

class DirectSupplier : public Supplier {
 public:
  DirectSupplier(Input input, Meter& meter) : input_(std::move(input)), meter_(meter) {}

  std::unique_ptr<Supply> supply(const Course& /*course*/) override {
    return std::make_unique<DirectSupply>(input_, meter_);
  }

  [[nodiscard]] int64_t memory_bytes() const override { return 0; }

 private:
  Input input_;
  Meter& meter_;
};

}  // namespace

std::unique_ptr<Supplier> direct_supplier(Input input, Meter& meter) {
  return std::make_unique<DirectSupplier>(std::move(input), meter);
}

}  // namespace headrace
