#include "headrace/adapter/tokenize.h"

#include <algorithm>

#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/tokenize/tokenized_source.h"
#include "dataset/tokenize/tokenizing_pass.h"
#include "dataset/verbs/map.h"

namespace headrace::dataset {

namespace {

/// Gives the plan's source two more columns, also where it is read through its row stores.
void add_tokens(Plan& plan, const std::shared_ptr<const TokenStore>& tokens, bool tokens_only) {
  const auto below = std::make_shared<const Plan>(plan);
  plan.source = tokenized_source(below->source, tokens, tokens_only);
  plan.open_stores = [below, tokens](std::span<const int> wanted, const StoreOpener& opener) {
    std::vector<int> others(wanted.begin(), wanted.end());
    std::erase_if(
        others, [&](int column) { return column >= std::ssize(below->source->manifest().schema); });
    return tokenized_source(others.empty() ? below->source : below->open(others, opener), tokens,
                            others.empty());
  };
}

}  // namespace

struct Tokenize {
  TokenizeOptions options;
  Map tokenizer;

  void apply(Plan& plan) {
    const std::vector<NodePtr> inputs = plan.named({options.column});
    require_readable(inputs);
    const auto is_input = [&](const NodePtr& node) { return std::ranges::count(inputs, node) > 0; };
    const auto place = std::ranges::find_if(plan.columns, is_input) - plan.columns.begin();
    std::erase_if(plan.columns, is_input);
    std::erase_if(plan.hidden, is_input);
    std::vector<std::string> names = {options.into};
    if (options.labels) names.emplace_back("labels");
    require_free(plan, names);

    // The function's index is a constant, so that other verbs before it leave its key as it is.
    const TokenizingPass pass{.source = *plan.source,
                              .executor = Executor::whole(tokenizer.nodes_over(
                                  inputs, -1, /*takes_nulls=*/true, "tokenizer")),
                              .processes = tokenizer.processes,
                              .in_process = tokenizer.socket.value != nullptr,
                              .computable = tokenizer.socket.value || !tokenizer.payload.empty()};
    auto column = static_cast<int>(plan.source->manifest().schema.size());
    add_tokens(plan, std::make_shared<const TokenStore>(open_token_store(pass)),
               plan.columns.empty() && plan.hidden.empty());
    // The tokenizer is not called again, and may hold much memory.
    tokenizer.pool.value.reset();
    tokenizer.socket.value.reset();

    const formats::Manifest& manifest = plan.source->manifest();
    auto next = plan.columns.begin() + place;
    for (const std::string& name : names) {
      Node node{.field = manifest.schema[column],
                .cell_bytes = manifest.cell_bytes[column],
                .signature = manifest.schema[column].name + " of " + manifest.fingerprint,
                .source_column = column};
      node.field.name = name;
      next = plan.columns.insert(next, std::make_shared<const Node>(std::move(node))) + 1;
      ++column;
    }
  }

  static void require_free(const Plan& plan, const std::vector<std::string>& names) {
    std::vector<std::string> taken;
    taken.reserve(plan.columns.size() + names.size());
    for (const NodePtr& node : plan.columns) taken.push_back(node->field.name);
    for (const std::string& name : names) {
      if (std::ranges::count(taken, name) > 0) {
        fail<ArgumentError>(
            "tokenize gives a column '{}', and there is one already; rename that, leave it out "
            "with select(), or give the ids another name with into=",
            name);
      }
      taken.push_back(name);
    }
  }
};
HEADRACE_FIELDS(Tokenize, options, tokenizer)
HEADRACE_OP(Tokenize)

}  // namespace headrace::dataset

namespace headrace {

Dataset tokenize(const Dataset& dataset, const MapProgram& program,
                 const TokenizeOptions& options) {
  const MapOptions lists{
      .schema = {{"ids", Kind::kList, DType::kUInt32}, {"spans", Kind::kList, DType::kUInt32}},
      .random = false,
      .version = options.version};
  return dataset::extend_with(dataset,
                              dataset::Tokenize{options, dataset::Map::of(program, lists)});
}

}  // namespace headrace
