#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/packing/document_lengths.h"
#include "dataset/packing/document_reader.h"
#include "dataset/packing/packed_columns.h"
#include "dataset/plan_source.h"
#include "dataset/verbs/cache.h"
#include "headrace/warning.h"

namespace headrace::dataset {

namespace {

PackRule pack_rule(int64_t length, const PackOptions& options) {
  if (const int64_t most = kGiB / 8; length < 1 || length > most)
    fail<ArgumentError>("pack takes a length from 1 to {}, not {}", most, length);
  const bool joins = options.method == PackMethod::kJoin;
  const TooLong too_long = options.too_long.value_or(joins ? TooLong::kSplit : TooLong::kError);
  if (joins && too_long != TooLong::kSplit) {
    fail<ArgumentError>(
        "too_long is for method='best_fit'; 'join' splits any document at the end of a row");
  }
  return {length, options.method, too_long, options.separator || !options.separators.empty()};
}

Buffer decide_packs(const Plan& plan, const PackRule& rule) {
  std::vector<uint32_t> lengths = document_lengths(plan);
  for (uint32_t& tokens : lengths) tokens += rule.separated ? 1 : 0;
  const auto too_long = [&](uint32_t tokens) { return tokens > rule.length; };
  const auto first = std::ranges::find_if(lengths, too_long);
  if (rule.too_long == TooLong::kError && first != lengths.end()) {
    fail<DataError>(
        "{} of {} documents are longer than a row of {}, such as {} with {} tokens{}; pass "
        "too_long='split' or 'truncate', or a length of {}",
        std::ranges::count_if(lengths, too_long), lengths.size(), rule.length,
        plan.source->locate(first - lengths.begin()), *first,
        rule.separated ? ", its separator included" : "", std::ranges::max(lengths));
  }
  return PackIndex::build(rule, lengths);
}

/// Finds the index in the host cache, if it is worth an entry there.
Buffer find_or_decide_packs(const Plan& plan, const PackRule& rule) {
  const formats::Manifest& manifest = plan.source->manifest();
  const bool costly = std::ranges::any_of(
      plan.columns, [](const NodePtr& node) { return node->lineage.costly_cache; });
  const bool large = !plan.holds_rows &&
                     plan.rows() >= storage::kMinCachedPassBytes / (row_bytes_of(plan.columns) + 1);
  if (!costly && !large && !manifest.remote) return decide_packs(plan, rule);
  const std::string key = Fingerprint()
                              .add("packs 1 " + rule.text())
                              .add(plan_source(plan.source, plan.columns)->identity())
                              .hex();
  return storage::cached_index(key, "the packs of " + manifest.title,
                               [&] { return decide_packs(plan, rule); });
}

/// Looks at the first documents, unless that would call a function again.
void warn_of_double_separators(const Plan& plan, size_t tokens, const PackedColumn& column) {
  constexpr int64_t kDocuments = 8;
  const NodePtr& node = plan.columns[tokens];
  if (column.separator.empty() || plan.rows() < kDocuments || node->lineage.costly_cache) return;
  const Exact separator = load_exact(column.separator.data(), column.field.dtype);
  const formats::SourcePtr source = plan_source(plan.source, {node});
  DocumentReader reader(*source, {0}, BufferPool(0));
  for (int64_t id = 0; id < kDocuments; ++id) {
    const formats::StoredList list = reader.scan({&id, 1}, {id, id + 1}, kDocuments)[0][0];
    if (list.items == 0 ||
        load_exact(list.values + ((list.items - 1) * size_of(list.dtype)), list.dtype) != separator)
      return;
  }
  warn(fmt::format(
      "the documents in column '{}' end with the token {} already, and pack adds it a second time; "
      "leave out separator",
      node->field.name, separator));
}

/// Replaces the plan's rows and columns by their packs.
void stand_on_packs(Plan& plan, const PackRule& rule, const PackIndex& index,
                    const std::vector<PackedColumn>& columns) {
  const auto pack = [rule, index, columns, nodes = plan.columns](formats::SourcePtr documents) {
    return packed_source(plan_source(std::move(documents), nodes), rule, index, columns);
  };
  // The caches below must hold the draws that were measured, whichever columns a loader wants.
  if (plan.open_stores) {
    plan.open_stores = [pack, below = plan.open_stores,
                        read = Executor::whole(plan.columns).source_columns()](
                           std::span<const int> /*wanted*/, StoreOpener opener) {
      opener.seed = 0;
      opener.skip_bad_rows = true;
      return pack(below(read, opener));
    };
  }
  const std::vector<NodePtr> lists = std::exchange(plan.columns, {});
  plan.set_source(pack(plan.source));
  for (size_t i = 0; i < plan.columns.size(); ++i) {
    auto node = std::make_shared<Node>(*plan.columns[i]);
    if (i < lists.size()) {
      node->vocabulary = lists[i]->vocabulary;
      node->lineage = lists[i]->lineage;
    }
    for (const NodePtr& list : lists) node->lineage.add_flags(list->lineage);
    plan.columns[i] = std::move(node);
  }
}

}  // namespace

struct Pack {
  std::vector<std::string> columns;
  int64_t length = 1;
  PackOptions options;
  uint64_t lengths_hash = 0;           ///< Names the index that travels with the plan.
  std::optional<TokenCounts> packing;  ///< For `Dataset::packing`.

  void apply(Plan& plan) {
    if (columns.empty()) fail<ArgumentError>("pack needs at least one column");
    if (plan.mixture) fail<ArgumentError>("a mix cannot be packed; pack each source, and then mix");
    const PackRule rule = pack_rule(length, options);
    const std::vector<NodePtr> lists = plan.named(columns);
    const Schema fields = schema_of(lists);
    const std::vector<PackedColumn> packed = packed_columns(fields, length, options);
    const bool drops_labels = std::ranges::any_of(plan.columns, [&](const NodePtr& node) {
      return node->field.name == "labels" && node->field.kind == Kind::kList &&
             std::ranges::count(lists, node) == 0;
    });
    plan.columns = lists;
    plan.hidden.clear();
    // A function would run once for the lengths, and again for each pack that has a part of its
    // row.
    if (std::ranges::any_of(lists, &Node::after_shuffle)) add_cache(plan);
    const PackIndex index = index_for(plan, rule);
    if (!plan.replaying) {
      warn_of_double_separators(plan, token_column(fields), packed[token_column(fields)]);
      if (drops_labels) {
        warn(
            "pack leaves out column 'labels'; name it in pack's columns too, or leave it out with "
            "select() first");
      }
    }
    stand_on_packs(plan, rule, index, packed);
    packing = index.counts();
  }

  [[nodiscard]] PackIndex index_for(Plan& plan, const PackRule& rule) {
    const auto name = [&] {
      return Fingerprint()
          .add(fmt::format("packs 1 {} {}", rule.text(), lengths_hash))
          .add(plan.source->manifest().fingerprint)
          .add(plan.stamp)
          .hex();
    };
    const std::optional<Buffer> received = plan.indexes.find(name());
    PackIndex index(received ? *received : find_or_decide_packs(plan, rule));
    lengths_hash = index.hash();
    if (index.bytes().size() <= storage::kMaxCarriedIndexBytes)
      plan.indexes.carried[name()] = [bytes = index.bytes()] { return bytes; };
    return index;
  }
};
HEADRACE_FIELDS(Pack, columns, length, options, lengths_hash, packing)
HEADRACE_OP(Pack)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::pack(const std::vector<std::string>& columns, int64_t length,
                      const PackOptions& options) const {
  return dataset::extend_with(*this, dataset::Pack{columns, length, options});
}

std::optional<TokenCounts> Dataset::packing() const {
  std::optional<TokenCounts> counts;
  for (const dataset::OpPtr& op : plan_->logical.ops()) {
    if (op->name() == "Pack" || op->name() == "ReadTokens")
      counts = dataset::from_json<std::optional<TokenCounts>>(op->arguments().at("packing"));
  }
  return counts;
}

}  // namespace headrace
