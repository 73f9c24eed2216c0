#include "dataset/concat_columns.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/transforms/constant.h"
#include "dataset/transforms/dispatch.h"
#include "dataset/transforms/promote.h"
#include "formats/values/type_promotion.h"
#include "headrace/warning.h"

namespace headrace::dataset {
namespace {

using Parts = std::vector<std::shared_ptr<const Plan>>;

/// One column, with its node in each part.
using Across = std::vector<NodePtr>;

/// Returns the columns in the order of the first part.
std::vector<Across> match_by_name(const Parts& parts, const JoinNames& names) {
  const auto fail_missing = [&](const std::string& name, size_t having, size_t lacking) {
    fail<ArgumentError>(
        "{} needs the same columns in every dataset, but dataset {} has '{}' and dataset {} "
        "does not; use rename() or select()",
        names.verb, names.of(having), name, names.of(lacking));
  };
  std::map<std::string_view, size_t> places;
  for (const NodePtr& node : parts.front()->columns)
    places.emplace(node->field.name, places.size());
  std::vector<Across> columns(places.size());
  for (size_t part = 0; part < parts.size(); ++part) {
    for (const NodePtr& node : parts[part]->columns) {
      if (!places.contains(node->field.name)) fail_missing(node->field.name, part, 0);
      columns[places.at(node->field.name)].push_back(node);
    }
    for (const Across& nodes : columns) {
      if (nodes.size() == part) fail_missing(nodes.front()->field.name, 0, part);
    }
  }
  return columns;
}

/// Returns the class names of the parts that have some, or null unless they agree.
std::shared_ptr<const std::vector<std::string>> common_classes(const Across& nodes,
                                                               const JoinNames* warns) {
  std::shared_ptr<const std::vector<std::string>> common;
  for (const NodePtr& node : nodes) {
    const auto& own = node->lineage.classes;
    if (!common) common = own;
    if (!own || *own == *common) continue;
    if (warns != nullptr) {
      warn(
          fmt::format("{} joins column '{}' of datasets with different class names, so equal "
                      "numbers mean different things. Renumber it with map() first",
                      warns->verb, node->field.name));
    }
    return nullptr;
  }
  return common;
}

void check_categories(const Across& nodes, const JoinNames& names, bool warns) {
  const Lineage* first = nullptr;
  for (size_t part = 0; part < nodes.size(); ++part) {
    const Lineage& own = nodes[part]->lineage;
    if (own.categories.empty()) continue;
    if (first == nullptr) first = &own;
    if (own.categories == first->categories) continue;
    const std::string trouble =
        fmt::format("column '{}': dataset {} numbers it by other classes or another vocabulary",
                    nodes[part]->field.name, names.of(part));
    const std::string remedy = fmt::format(
        "Pass the same classes= to every read_images, or call lookup() after {}", names.verb);
    if (!own.mapped && !first->mapped) {
      fail<ArgumentError>("{} cannot join {}, so equal numbers would mean different things. {}",
                          names.verb, trouble, remedy);
    }
    if (warns) {
      warn(
          fmt::format("{} joins {}. Unless your maps have renumbered it, equal numbers now "
                      "mean different things. {}",
                      names.verb, trouble, remedy));
    }
    return;
  }
}

void widen(Across& nodes, const JoinNames& names) {
  const auto typed = std::ranges::find(nodes, false, &Node::typeless);
  if (typed == nodes.end()) return;
  Field field = (*typed)->field;
  for (size_t part = 0; part < nodes.size(); ++part) {
    if (nodes[part]->typeless) continue;
    const std::optional<Field> wider = formats::promote(field, nodes[part]->field);
    if (!wider) {
      fail<ArgumentError>(
          "{} cannot join column '{}', which is {} in dataset {} and {} before it; convert it, "
          "or leave it out with select()",
          names.verb, field.name, nodes[part]->field.type_name(), names.of(part),
          field.type_name());
    }
    const auto padding = [](const Field& one) {
      return one.pad_value ? fmt::to_string(*one.pad_value) : "";
    };
    if (padding(field) != padding(nodes[part]->field)) {
      fail<ArgumentError>(
          "dataset {} pads column '{}' otherwise than those before it; call pad() after {}",
          names.of(part), field.name, names.verb);
    }
    field = *wider;
  }
  for (NodePtr& node : nodes) node = node->typeless ? null_node(field) : promoted_node(node, field);
}

/// Describes a column of the joined rows. The caller says where its values come from.
Node joined_node(const Parts& parts, const Across& nodes) {
  Node joined{.field = nodes.front()->field, .vocabulary = nodes.front()->vocabulary};
  joined.lineage.classes = common_classes(nodes, /*warns=*/nullptr);
  Fingerprint signature;
  double bytes = 0;
  double rows = 0;
  for (size_t part = 0; part < parts.size(); ++part) {
    const Node& node = *nodes[part];
    signature.add(node.signature);
    if (!node.vocabulary) joined.vocabulary = nullptr;
    if (joined.lineage.categories.empty()) joined.lineage.categories = node.lineage.categories;
    joined.lineage.add_flags(node.lineage);
    const formats::LogicalTypes& types = node.lineage.logical_types;
    joined.lineage.logical_types.insert(types.begin(), types.end());
    if (types.empty() && !node.typeless) joined.lineage.logical_types.emplace(formats::kPlainType);
    joined.random |= node.random;
    joined.typeless = node.typeless && (part == 0 || joined.typeless);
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

ConcatColumns concat_columns(const Parts& parts, const JoinNames& names, bool warns) {
  Joiner joiner(parts);
  std::vector<NodePtr>& joined = joiner.columns.joined;
  std::vector<Across> dispatched;
  for (Across& nodes : match_by_name(parts, names)) {
    check_categories(nodes, names, warns);
    common_classes(nodes, warns ? &names : nullptr);
    widen(nodes, names);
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
