#include "dataset/plan.h"

#include <algorithm>

#include "core/column/field_lookup.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/executor.h"
#include "dataset/mix/mixture.h"

namespace headrace {

int64_t Plan::epoch_rows() const {
  return mixture ? mixture->epoch_rows : rows();
}

void Plan::set_source(formats::SourcePtr files) {
  source = std::move(files);
  const formats::Manifest& manifest = source->manifest();
  for (int i = 0; i < std::ssize(manifest.schema); ++i) {
    const Field& field = manifest.schema[i];
    const bool shown = i < std::ssize(manifest.schema) - manifest.hidden_columns;
    const auto names = manifest.classes.contains(i) ? manifest.classes.at(i) : nullptr;
    formats::LogicalTypes types;
    if (i < std::ssize(manifest.logical_types)) types = manifest.logical_types[i];
    (shown ? columns : hidden)
        .push_back(std::make_shared<dataset::Node>(dataset::Node{
            .field = field,
            .cell_bytes = manifest.cell_bytes[i],
            .signature = field.name + " " + field.type_name(),
            .value_widths = {source->value_width(i)},
            .lineage = dataset::Lineage{.classes = names, .logical_types = std::move(types)},
            .typeless = source->typeless(i),
            .source_column = i}));
  }
  if (const auto* names = dataset::main_classes(columns)) classes = *names;
}

void Plan::set_stamp(const std::string& of_files, const std::string& identity) {
  stamp = of_files;
  indexes.check_files(stamp, identity);
}

std::string Plan::content_hash() const {
  if (array_hashes.empty()) return {};
  Fingerprint hash;
  for (const auto& part : array_hashes) {
    if (part.valid()) hash.add(part.get());
  }
  return hash.hex();
}

void Plan::add_view(const dataset::View& view) {
  dataset::require_unmixed(*this, "a verb that changes the rows");
  source = view(source);
  if (!open_stores) return;
  open_stores = [view, below = open_stores](std::span<const int> wanted,
                                            const dataset::StoreOpener& opener) {
    return view(below(wanted, opener));
  };
}

formats::SourcePtr Plan::open(std::span<const int> wanted,
                              const dataset::StoreOpener& opener) const {
  return open_stores ? open_stores(wanted, opener) : source;
}

dataset::NodePtr Plan::column(const std::string& name) const {
  const auto has_name = [&](const dataset::NodePtr& node) { return node->field.name == name; };
  if (const auto shown = std::ranges::find_if(columns, has_name); shown != columns.end())
    return *shown;
  const auto latest = std::find_if(hidden.rbegin(), hidden.rend(), has_name);
  return latest != hidden.rend() ? *latest
                                 : columns[field_index(dataset::schema_of(columns), name)];
}

std::vector<dataset::NodePtr> Plan::named(const std::vector<std::string>& names) const {
  std::map<std::string_view, dataset::NodePtr> by_name;
  for (const auto* nodes : {&hidden, &columns}) {
    for (const dataset::NodePtr& node : *nodes) by_name[node->field.name] = node;
  }
  std::vector<dataset::NodePtr> nodes;
  for (const std::string& name : names) {
    if (const auto found = by_name.find(name); found != by_name.end()) {
      nodes.push_back(found->second);
      continue;
    }
    for (const size_t index : fields_named(dataset::schema_of(columns), name))
      nodes.push_back(columns[index]);
  }
  return nodes;
}

const dataset::ImageColumn* Plan::image_column(const std::string& name) const {
  const auto found = image_columns.find(name);
  return found != image_columns.end() ? &found->second : nullptr;
}

void Plan::replace(const dataset::NodePtr& old_node, const dataset::NodePtr& new_node) {
  std::ranges::replace(columns, old_node, new_node);
  std::ranges::replace(hidden, old_node, new_node);
}

}  // namespace headrace

namespace headrace::dataset {

const std::vector<std::string>* main_classes(std::span<const NodePtr> columns) {
  static const std::vector<std::string> kNone;
  const std::vector<std::string>* found = nullptr;
  for (const NodePtr& column : columns) {
    const std::vector<std::string>* const own = column->lineage.classes.get();
    if (own == nullptr) continue;
    if (column->field.name == "label") return own;
    found = found == nullptr || *found == *own ? own : &kNone;
  }
  return found;
}

void require_readable(std::span<const NodePtr> columns) {
  for (const NodePtr& column : columns) {
    if (column->field.kind != Kind::kUnsupported) continue;
    fail<ArgumentError>(
        "column '{}' has the type {}, which cannot be read; leave it out with select()",
        column->field.name, column->field.stored_type);
  }
}

}  // namespace headrace::dataset
