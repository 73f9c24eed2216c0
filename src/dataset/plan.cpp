#include "dataset/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/column/field_lookup.h"
#include "core/fail.h"
#include "dataset/executor.h"
#include "dataset/map/map.h"
#include "dataset/ops/categories.h"
#include "dataset/ops/decode_image.h"
#include "dataset/ops/fill_null.h"
#include "dataset/ops/pad.h"
#include "dataset/ops/raw_pixels.h"
#include "dataset/ops/stack.h"
#include "formats/views/repeat_source.h"
#include "formats/views/split_source.h"
#include "image/pipeline.h"

namespace headrace::dataset {
namespace {

/// Finds a plan's columns by name, hidden ones too.
class Names {
 public:
  explicit Names(const Plan& plan) : plan_(plan) {
    for (const auto* nodes : {&plan.hidden, &plan.columns}) {
      for (const NodePtr& node : *nodes) nodes_[node->field.name] = node;
    }
  }

  NodePtr operator[](const std::string& name) const {
    const auto found = nodes_.find(name);
    return found != nodes_.end() ? found->second
                                 : plan_.columns[field_index(schema_of(plan_.columns), name)];
  }

  std::vector<NodePtr> operator[](const std::vector<std::string>& names) const {
    std::vector<NodePtr> nodes;
    nodes.reserve(names.size());
    for (const std::string& name : names) {
      if (const auto found = nodes_.find(name); found != nodes_.end()) {
        nodes.push_back(found->second);
        continue;
      }
      for (const size_t index : fields_named(schema_of(plan_.columns), name))
        nodes.push_back(plan_.columns[index]);
    }
    return nodes;
  }

 private:
  const Plan& plan_;
  std::map<std::string, NodePtr> nodes_;
};

void replace(Plan& plan, const NodePtr& old_node, const NodePtr& new_node) {
  std::ranges::replace(plan.columns, old_node, new_node);
  std::ranges::replace(plan.hidden, old_node, new_node);
}

void apply_verb(Plan& plan, const recipe::Select& select) {
  if (select.columns.empty()) fail<ArgumentError>("select needs at least one column");
  plan.columns = Names(plan)[select.columns];
  std::set<NodePtr> seen;
  for (const NodePtr& node : plan.columns) {
    if (!seen.insert(node).second) fail<ArgumentError>("select names '{}' twice", node->field.name);
  }
  plan.hidden.clear();
}

void apply_verb(Plan& plan, const recipe::Stack& stack) {
  const std::vector<NodePtr> inputs = Names(plan)[stack.columns];
  const NodePtr node = stack_node(stack.name, inputs, stack.dtype);
  const std::set<NodePtr> consumed(inputs.begin(), inputs.end());
  std::vector<NodePtr> kept;
  for (const NodePtr& column : plan.columns) {
    if (!consumed.contains(column) && column->field.name == stack.name) {
      fail<ArgumentError>("there is a column '{}' already; give the stack another name",
                          stack.name);
    }
    (consumed.contains(column) ? plan.hidden : kept).push_back(column);
  }
  kept.push_back(node);
  plan.columns = std::move(kept);
}

void apply_verb(Plan& plan, const recipe::Cast& cast) {
  const NodePtr input = Names(plan)[cast.column];
  replace(plan, input, cast_node(input, cast.dtype));
}

void apply_verb(Plan& plan, const recipe::FillNull& fill) {
  const NodePtr input = Names(plan)[fill.column];
  replace(plan, input, fill_null_node(input, fill.value));
}

void apply_verb(Plan& plan, const recipe::Pad& pad) {
  const NodePtr input = Names(plan)[pad.column];
  replace(plan, input, pad_node(input, pad.length, pad.options));
}

void apply_verb(Plan& plan, const recipe::Lookup& lookup) {
  const NodePtr input = Names(plan)[lookup.column];
  replace(plan, input, lookup_node(input, lookup.vocabulary, lookup.unknown));
}

void apply_verb(Plan& plan, const recipe::Hash& hash) {
  const NodePtr input = Names(plan)[hash.column];
  replace(plan, input, hash_node(input, hash.buckets));
}

void apply_verb(Plan& plan, const recipe::DecodeImage& decode) {
  const Names names(plan);
  const NodePtr input = names[decode.column];
  const auto& [height, width, exif_orientation] = decode.options;
  if (height.has_value() != width.has_value())
    fail<ArgumentError>("raw pixels need both height and width");
  const NodePtr pixels =
      height && width ? raw_pixels_node(input, names[*height], names[*width]) : input;
  if (exif_orientation && pixels->field.kind != Kind::kBytes) {
    fail<ArgumentError>(
        "exif_orientation needs image files, but column '{}' holds pixels; pass it to the "
        "decode_image that reads the files",
        decode.column);
  }
  int64_t& draws = plan.random_transforms[decode.column];
  replace(plan, input,
          decode_image_node(pixels, decode.steps, exif_orientation, draws,
                            recipe::encode(decode.steps)));
  if (image::Pipeline(decode.steps).random()) ++draws;
}

void apply_verb(Plan& plan, const recipe::Map& map) {
  plan.columns = map_nodes(plan.columns, map, plan.maps++);
  plan.hidden.clear();
}

void apply_verb(Plan& plan, const recipe::Cache& /*cache*/) {
  auto stored = std::make_shared<Plan>(plan);
  stored->columns.insert(stored->columns.end(), plan.hidden.begin(), plan.hidden.end());
  int index = 0;
  for (auto* nodes : {&plan.columns, &plan.hidden}) {
    for (NodePtr& node : *nodes) {
      node = std::make_shared<Node>(Node{.field = node->field,
                                         .cell_bytes = node->cell_bytes,
                                         .signature = node->signature,
                                         .vocabulary = node->vocabulary,
                                         .source_column = index++,
                                         .cached_from = node});
    }
  }
  plan.cached = std::move(stored);
  plan.views.clear();
}

void add_view(Plan& plan, const std::function<formats::SourcePtr(formats::SourcePtr)>& view) {
  plan.source = view(plan.source);
  plan.views.push_back(view);
}

void set_length(Plan& plan, int64_t rows) {
  add_view(plan, [rows](formats::SourcePtr source) {
    return formats::repeat_source(std::move(source), rows);
  });
}

void apply_verb(Plan& plan, const recipe::Split& split) {
  const int64_t rows = plan.source->manifest().rows();
  const bool in_range =
      std::ranges::all_of(split.sizes, [&](int64_t size) { return size >= 0 && size <= rows; });
  if (!in_range || std::accumulate(split.sizes.begin(), split.sizes.end(), __int128_t{0}) != rows ||
      split.part < 0 || split.part >= std::ssize(split.sizes)) {
    fail<ArgumentError>("split takes sizes that add up to the dataset's {} rows, not [{}]", rows,
                        fmt::join(split.sizes, ", "));
  }
  add_view(plan, [split](formats::SourcePtr source) {
    return formats::split_source(std::move(source), split.sizes, split.part, split.seed);
  });
}

void apply_verb(Plan& plan, const recipe::Repeat& repeat) {
  const int64_t rows = plan.source->manifest().rows();
  const int64_t most = (int64_t{1} << 60) / std::max<int64_t>(rows, 1);
  if (repeat.times < 1 || repeat.times > most) {
    fail<ArgumentError>("repeat takes from 1 to {} times, not {}", most, repeat.times);
  }
  set_length(plan, rows * repeat.times);
}

void apply_verb(Plan& plan, const recipe::Limit& limit) {
  if (limit.rows < 0) fail<ArgumentError>("limit takes 0 rows or more, not {}", limit.rows);
  set_length(plan, std::min(limit.rows, plan.source->manifest().rows()));
}

}  // namespace

NodePtr column_named(const Plan& plan, const std::string& name) {
  return Names(plan)[name];
}

Plan extend_plan(const Plan& plan, const recipe::Verb& verb) {
  Plan next = plan;
  std::visit([&](const auto& held) { apply_verb(next, held); }, verb);
  next.recipe.verbs.push_back(verb);
  return next;
}

}  // namespace headrace::dataset
