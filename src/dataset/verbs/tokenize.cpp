#include "headrace/adapter/tokenize.h"

#include <algorithm>

#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/tokenize/tokenized_source.h"
#include "dataset/tokenize/tokenizing_pass.h"
#include "dataset/verbs/map.h"
#include "headrace/warning.h"

namespace headrace::dataset {

namespace {

/// Hashes what a map gives for the first rows in one epoch.
std::string hash_of_drawn_texts(const formats::Source& source, const Executor& texts,
                                int64_t epoch) {
  constexpr int64_t kRows = 32;
  const Range first{0, std::min(kRows, source.manifest().block_ids(0).end)};
  const std::vector<int64_t> ids = consecutive(0, first.size());
  const BufferPool pool(0);
  BadRows bad(/*tolerated=*/true);
  const RowContext rows{ids, 0, epoch, source, pool, bad};
  const auto scanner = source.scan(first, texts.source_columns(), pool);
  std::vector<Column> made(texts.outputs().size());
  Executor::Work work = texts.read(*scanner, made, rows, /*by_dictionary=*/false);
  texts.finish(work, made, rows);
  Fingerprint hash;
  for (const Column& column : made) {
    for (const Cell cell : column.cells) hash.add(text_of(cell));
  }
  return hash.hex();
}

/// A map's other columns are drawn again in each epoch, and its texts are not. Most maps draw
/// nothing, which only their results can show.
void warn_of_parted_draws(const Plan& plan, const std::vector<NodePtr>& inputs) {
  const auto is_mapped = [](const NodePtr& node) {
    return node->lineage.mapped && node->after_shuffle;
  };
  const auto other = std::ranges::find_if(plan.columns, is_mapped);
  if (other == plan.columns.end() || std::ranges::none_of(inputs, is_mapped) || plan.rows() == 0)
    return;
  const Executor texts = Executor::whole(inputs);
  const bool drawn =
      hash_of_drawn_texts(*plan.source, texts, 0) != hash_of_drawn_texts(*plan.source, texts, 1);
  texts.stop_processes();
  if (!drawn) return;
  warn(fmt::format(
      "a map draws column '{}' at random. tokenize keeps one draw, while column '{}' is computed "
      "again in each epoch and so may not match the ids. To keep one draw of both, call cache() "
      "before tokenize; for fresh ones, tokenize in the mapped function",
      inputs.front()->field.name, (*other)->field.name));
}

/// Gives the plan's source two more columns, also where it is read through its row stores. If the
/// texts come from a cached map, that cache must hold the draws that were tokenized.
void add_tokens(Plan& plan, const std::shared_ptr<const TokenStore>& tokens, bool cached_texts) {
  const bool tokens_only = plan.columns.empty() && plan.hidden.empty();
  const auto below = std::make_shared<const Plan>(plan);
  plan.source = tokenized_source(below->source, tokens, tokens_only);
  plan.open_stores = [below, tokens, cached_texts](std::span<const int> wanted,
                                                   StoreOpener opener) {
    if (cached_texts) opener.seed = 0;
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
    if (!plan.replaying) warn_of_parted_draws(plan, inputs);

    // The function's index is a constant, so that other verbs before it leave its key as it is.
    const TokenizingPass pass{.source = *plan.source,
                              .executor = Executor::whole(tokenizer.nodes_over(
                                  inputs, -1, /*takes_nulls=*/true, "tokenizer")),
                              .processes = tokenizer.processes,
                              .in_process = tokenizer.socket.value != nullptr,
                              .computable = tokenizer.socket.value || !tokenizer.payload.empty()};
    auto column = static_cast<int>(plan.source->manifest().schema.size());
    const auto tokens = std::make_shared<const TokenStore>(open_token_store(pass));
    if (const TokenPiece::Totals all = tokens->totals();
        options.labels && all.unlabelled_rows > 0 && !plan.replaying) {
      warn(
          fmt::format("max_length cuts off all of the assistant's tokens in {} of {} chats, so "
                      "their labels are only -100. Raise it, or filter those chats out",
                      all.unlabelled_rows, all.rows));
    }
    add_tokens(plan, tokens, inputs.front()->lineage.costly_cache);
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
