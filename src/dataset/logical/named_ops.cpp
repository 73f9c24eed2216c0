#include "headrace/adapter/named_ops.h"

#include "dataset/logical/op_table.h"
#include "dataset/logical/plan_json.h"
#include "dataset/plan.h"

namespace headrace::dataset {
namespace {

OpPtr named_op(std::span<const OpType> types, std::string_view name, std::string_view arguments) {
  const auto type = std::ranges::find(types, name, &OpType::name);
  if (type == types.end()) fail<ArgumentError>("there is no reader or verb called '{}'", name);
  try {
    return type->parse(Json::from_cbor(arguments));
  } catch (const Json::exception& error) {
    fail<ArgumentError>("an argument of {} has the wrong type: {}", name, error.what());
  }
}

}  // namespace
}  // namespace headrace::dataset

namespace headrace {

Dataset call_reader(std::string_view name, std::string_view arguments) {
  return dataset::open_dataset(*dataset::named_op(dataset::reader_types(), name, arguments));
}

Dataset call_verb(const Dataset& dataset, std::string_view name, std::string_view arguments) {
  return dataset::extend_dataset(dataset,
                                 *dataset::named_op(dataset::verb_types(), name, arguments));
}

}  // namespace headrace
