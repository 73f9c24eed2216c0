#include "dataset/transforms/dispatch.h"

#include <algorithm>

#include "core/column/row_copy.h"
#include "core/for_each_group.h"

namespace headrace::dataset {
namespace {

class Dispatch : public Transform {
 public:
  explicit Dispatch(std::vector<PartWork> parts) : parts_(std::move(parts)) {
    for (PartWork& part : parts_) part.executor = part.executor.keeping_nulls();
  }

  [[nodiscard]] size_t output_count() const override {
    return parts_.front().executor.outputs().size();
  }
  [[nodiscard]] bool takes_nulls() const override { return true; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  [[nodiscard]] bool calls_function() const override {
    return std::ranges::any_of(parts_,
                               [](const PartWork& part) { return part.executor.calls_function(); });
  }

  [[nodiscard]] int64_t wanted_threads() const override {
    int64_t most = 0;
    for (const PartWork& part : parts_) most = std::max(most, part.executor.wanted_threads());
    return most;
  }

  [[nodiscard]] std::string files_identity() const override {
    std::string all;
    for (const PartWork& part : parts_) all += part.executor.files_identity();
    return all;
  }

  void stop_processes() const override {
    for (const PartWork& part : parts_) part.executor.stop_processes();
  }

  void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
             const RowContext& rows) const override {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != nullptr && parts_.front().executor.outputs()[i]->field.ragged())
        outputs[i]->cells.resize(rows.size());
    }
    const auto part_of_row = inputs[0]->values.as<const int32_t>().first(rows.size());
    for_each_group(part_of_row, [&](int32_t part, std::span<const int64_t> own) {
      run_part(parts_[part], own, inputs, outputs, rows);
    });
  }

 private:
  static void run_part(const PartWork& part, std::span<const int64_t> own,
                       std::span<const Column* const> inputs, std::span<Column* const> outputs,
                       const RowContext& rows) {
    std::vector<int64_t> ids;
    std::vector<int64_t> draw_ids;
    BadRows bad(/*tolerated=*/true);
    for (const int64_t row : own) {
      if (rows.bad.has(row)) bad.add(std::ssize(ids), rows.bad.reasons().at(row));
      ids.push_back(rows.ids[row]);
      draw_ids.push_back(rows.draw_id(row));
    }
    std::vector<Column> given;
    given.reserve(part.inputs.size());
    for (size_t i = 0; i < part.inputs.size(); ++i)
      given.push_back(
          gather_rows(*inputs[part.inputs[i]], part.executor.inputs()[i]->field, own, rows.pool));
    std::vector<Column> made(outputs.size());
    part.executor.run(std::move(given), made,
                      {ids, rows.seed, rows.epoch, rows.source, rows.pool, bad, draw_ids});
    for (const auto& [row, reason] : bad.reasons()) rows.bad.add(own[row], reason);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != nullptr)
        scatter_rows(made[i], part.executor.outputs()[i]->field, own, *outputs[i]);
    }
  }

  std::vector<PartWork> parts_;
};

}  // namespace

std::shared_ptr<const Transform> dispatch_transform(std::vector<PartWork> parts) {
  return std::make_shared<Dispatch>(std::move(parts));
}

}  // namespace headrace::dataset
