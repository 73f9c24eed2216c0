#include <map>
#include <set>

#include "core/fail.h"
#include "dataset/logical/define_op.h"

namespace headrace::dataset {

struct Rename {
  std::vector<std::string> old_names;
  std::vector<std::string> new_names;

  void apply(Plan& plan) const {
    std::map<std::string_view, std::string> wanted;
    for (size_t i = 0; i < old_names.size(); ++i) {
      if (new_names.at(i).empty())
        fail<ArgumentError>("rename gives '{}' an empty name", old_names[i]);
      wanted[old_names[i]] = new_names[i];
    }
    // All columns are found first, so that two can swap their names.
    std::map<NodePtr, NodePtr> copies;
    std::map<std::string, std::string> full_names;
    for (const NodePtr& node : plan.named(old_names)) {
      // A struct's field keeps the part of its name that follows the struct's.
      std::string_view given = node->field.name;
      while (!wanted.contains(given)) given = given.substr(0, given.rfind('.'));
      auto copy = std::make_shared<Node>(*node);
      copy->field.name = wanted[given] + node->field.name.substr(given.size());
      full_names[node->field.name] = copy->field.name;
      copies[node] = std::move(copy);
    }
    plan.image_columns = renamed(plan.image_columns, full_names);
    for (auto* nodes : {&plan.columns, &plan.hidden}) {
      for (NodePtr& node : *nodes) {
        if (copies.contains(node)) node = copies[node];
      }
    }
    std::set<std::string_view> seen;
    for (const NodePtr& node : plan.columns) {
      if (seen.insert(node->field.name).second) continue;
      fail<ArgumentError>(
          "rename would give two columns the name '{}'; rename the other one too, or leave it out "
          "with select()",
          node->field.name);
    }
  }
};
HEADRACE_FIELDS(Rename, old_names, new_names)
HEADRACE_OP(Rename)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::rename(const std::map<std::string, std::string>& names) const {
  dataset::Rename rename;
  for (const auto& [old_name, new_name] : names) {
    rename.old_names.push_back(old_name);
    rename.new_names.push_back(new_name);
  }
  return dataset::extend_with(*this, rename);
}

}  // namespace headrace
