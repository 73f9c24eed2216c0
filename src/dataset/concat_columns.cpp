#include "dataset/concat_columns.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/transforms/dispatch.h"
#include "dataset/transforms/promote.h"
#include "formats/values/type_promotion.h"

namespace headrace::dataset {
namespace {

using Parts = std::vector<std::shared_ptr<const Plan>>;

/// One column, with its node in each part.
using Across = std::vector<NodePtr>;

NodePtr required_column(const Parts& parts, size_t part, const std::string& name, size_t having) {
  for (const NodePtr& node : parts[part]->columns) {
    if (node->field.name == name) return node;
  }
  fail<ArgumentError>(
      "concat needs the same columns in every dataset, but dataset {} has '{}' and dataset {} does "
      "not; use rename() or select()",
      having, name, part);
}

Across matched_column(const Parts& parts, Field field) {
  Across nodes;
  for (size_t part = 0; part < parts.size(); ++part) {
    const NodePtr node = required_column(parts, part, field.name, 0);
    const std::optional<Field> wider = formats::promote(field, node->field);
    if (!wider) {
      fail<ArgumentError>(
          "concat cannot join column '{}', which is {} in dataset {} and {} before it; convert it, "
          "or leave it out with select()",
          field.name, node->field.type_name(), part, field.type_name());
    }
    for (const NodePtr& earlier : nodes) {
      if (earlier->categories.empty() || node->categories.empty() ||
          earlier->categories == node->categories)
        continue;
      fail<ArgumentError>(
          "concat cannot join column '{}': dataset {} numbers it by other classes or another "
          "vocabulary, so equal numbers would mean different things. Pass the same classes= to "
          "every "
          "read_images, or call lookup() after concat",
          field.name, part);
    }
    field = *wider;
    nodes.push_back(node);
  }
  for (NodePtr& node : nodes) node = promoted_node(node, field);
  return nodes;
}

/// Describes a column of the joined rows. The caller says where its values come from.
Node joined_node(const Parts& parts, const Across& nodes) {
  Node joined{.field = nodes.front()->field, .vocabulary = nodes.front()->vocabulary};
  Fingerprint signature;
  double bytes = 0;
  double rows = 0;
  for (size_t part = 0; part < parts.size(); ++part) {
    const Node& node = *nodes[part];
    signature.add(node.signature);
    if (!node.vocabulary) joined.vocabulary = nullptr;
    if (joined.categories.empty()) joined.categories = node.categories;
    joined.random |= node.random;
    bytes += static_cast<double>(node.cell_bytes) * static_cast<double>(parts[part]->rows());
    rows += static_cast<double>(parts[part]->rows());
  }
  joined.signature = signature.hex();
  joined.cell_bytes = joined.field.ragged() ? static_cast<int64_t>(bytes / std::max(rows, 1.0))
                                            : joined.field.row_bytes();
  return joined;
}

class Joiner {
 public:
  explicit Joiner(const Parts& parts) : parts_(parts) { columns.of_parts.resize(parts.size()); }

  /// Adds a column to the joined source.
  NodePtr add(const Across& nodes) {
    Node joined = joined_node(parts_, nodes);
    joined.source_column = static_cast<int>(columns.of_parts.front().size());
    for (size_t part = 0; part < parts_.size(); ++part)
      columns.of_parts[part].push_back(nodes[part]);
    return std::make_shared<const Node>(std::move(joined));
  }

  /// Adds what the parts need to compute `wanted` after the shuffle, and returns those columns.
  std::vector<NodePtr> add_dispatched(const std::vector<Across>& wanted) {
    std::vector<Across> carried(1);
    std::vector<PartWork> work;
    for (size_t part = 0; part < parts_.size(); ++part) {
      carried[0].push_back(
          constant_node({.name = "(dataset)", .dtype = DType::kInt32}, static_cast<int32_t>(part)));
      std::vector<NodePtr> outputs;
      outputs.reserve(wanted.size());
      for (const Across& nodes : wanted) outputs.push_back(nodes[part]);
      PartWork& own = work.emplace_back(PartWork{Executor::after_shuffle(std::move(outputs))});
      for (const NodePtr& input : own.executor.inputs())
        own.inputs.push_back(carry(carried, part, input));
    }
    std::vector<NodePtr> inputs;
    inputs.reserve(carried.size());
    for (const Across& nodes : carried) inputs.push_back(add(nodes));
    const auto transform = dispatch_transform(std::move(work));
    std::vector<NodePtr> results;
    for (const Across& nodes : wanted) {
      Node node = joined_node(parts_, nodes);
      node.transform = transform;
      node.inputs = inputs;
      node.output = results.size();
      node.after_shuffle = true;
      results.push_back(std::make_shared<const Node>(std::move(node)));
    }
    return results;
  }

  ConcatColumns columns;

 private:
  /// Parts share a carried column if its type suits them. For any other part it holds constants.
  size_t carry(std::vector<Across>& carried, size_t part, const NodePtr& input) {
    for (size_t i = 1; i < carried.size(); ++i) {
      Field field = carried[i][part]->field;
      field.name = input->field.name;
      if (last_user_[i] == part || field != input->field) continue;
      last_user_[i] = part;
      carried[i][part] = input;
      return i;
    }
    last_user_[carried.size()] = part;
    carried.emplace_back(parts_.size(), constant_node(input->field))[part] = input;
    return carried.size() - 1;
  }

  const Parts& parts_;
  std::map<size_t, size_t> last_user_;  ///< The latest part that uses each carried column.
};

}  // namespace

ConcatColumns concat_columns(const Parts& parts) {
  for (size_t part = 1; part < parts.size(); ++part) {
    for (const NodePtr& node : parts[part]->columns)
      required_column(parts, 0, node->field.name, part);
  }
  Joiner joiner(parts);
  std::vector<NodePtr>& joined = joiner.columns.joined;
  std::vector<Across> dispatched;
  for (const NodePtr& first : parts.front()->columns) {
    const Across nodes = matched_column(parts, first->field);
    const bool late = std::ranges::any_of(nodes, &Node::after_shuffle);
    joined.push_back(late ? nullptr : joiner.add(nodes));
    if (late) dispatched.push_back(nodes);
  }
  if (!dispatched.empty()) {
    for (const NodePtr& node : joiner.add_dispatched(dispatched))
      *std::ranges::find(joined, nullptr) = node;
  }
  return std::move(joiner.columns);
}

}  // namespace headrace::dataset
