#include "headrace/batch.h"

#include <dlpack/dlpack.h>

#include "core/column/field_lookup.h"
#include "core/fail.h"

namespace headrace {
namespace {

struct Export {
  Buffer values;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  DLManagedTensor tensor{};
};

uint8_t dlpack_code(DType dtype) {
  constexpr uint8_t kBoolCode = 6;  // kDLBool, which headers before DLPack 0.8 lack.
  if (dtype == DType::kBool) return kBoolCode;
  if (dtype == DType::kBFloat16) return kDLBfloat;
  if (dtype >= DType::kFloat16) return kDLFloat;
  return dtype >= DType::kUInt8 ? kDLUInt : kDLInt;
}

}  // namespace

const Column& Batch::operator[](std::string_view name) const {
  return columns[field_index(*schema, name)];
}

DLManagedTensor* Batch::to_dlpack(std::string_view name) const {
  const size_t index = field_index(*schema, name);
  const Field& field = (*schema)[index];
  if (field.ragged()) {
    fail<ArgumentError>("column '{}' holds {}, which is no tensor", name, field.type_name());
  }
  auto owner = std::make_unique<Export>(Export{columns[index].values, {rows}, field.strides()});
  owner->shape.insert(owner->shape.end(), field.shape.begin(), field.shape.end());
  DLTensor& tensor = owner->tensor.dl_tensor;
  tensor.data = owner->values.data();
  tensor.device = {kDLCPU, 0};
  tensor.ndim = static_cast<int>(owner->shape.size());
  tensor.dtype = {dlpack_code(field.dtype), static_cast<uint8_t>(8 * size_of(field.dtype)), 1};
  tensor.shape = owner->shape.data();
  tensor.strides = owner->strides.data();
  owner->tensor.manager_ctx = owner.get();
  owner->tensor.deleter = [](DLManagedTensor* self) {
    delete static_cast<Export*>(self->manager_ctx);
  };
  return &owner.release()->tensor;
}

}  // namespace headrace
