#include "dataset/logical/op_table.h"

#define HEADRACE_OP_TYPE(Type) op_type(static_cast<const Type*>(nullptr)),

namespace headrace::dataset {

std::span<const OpType> reader_types() {
  static const std::array types = {HEADRACE_READERS(HEADRACE_OP_TYPE)};
  return types;
}

std::span<const OpType> verb_types() {
  static const std::array types = {HEADRACE_VERBS(HEADRACE_OP_TYPE)};
  return types;
}

}  // namespace headrace::dataset
