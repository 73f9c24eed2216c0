#include "dataset/node.h"

#include "core/fingerprint.h"

namespace headrace::dataset {

NodePtr derive(Node node, const std::string& arguments) {
  Fingerprint signature;
  signature.add(node.field.name).add(node.field.type_name()).add(arguments);
  for (const NodePtr& input : node.inputs) {
    signature.add(input->signature);
    node.lineage.add_flags(input->lineage);
    // Only a column that a function returns under its old name is likely to hold the same indices.
    if (!node.transform->calls_function() || input->field.name == node.field.name)
      node.lineage.categories += input->lineage.categories;
    const bool keeps_type = node.transform->calls_function()
                                ? input->field.name == node.field.name
                                : !input->field.time_type.empty() && !node.field.time_type.empty();
    if (keeps_type) {
      const formats::LogicalTypes& types = input->lineage.logical_types;
      node.lineage.logical_types.insert(types.begin(), types.end());
    }
    node.random = node.random || input->random;
    node.after_shuffle = node.after_shuffle || input->after_shuffle;
  }
  node.signature = signature.hex();
  if (!node.field.ragged()) node.cell_bytes = node.field.row_bytes();
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace headrace::dataset
