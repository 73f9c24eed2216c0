#include "loader/strategy.h"

#include <algorithm>
#include <numeric>

#include "loader/budget.h"
#include "shuffle/row_store.h"

namespace headrace {
namespace {

std::vector<int> first_columns(size_t count) {
  std::vector<int> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

class Chooser {
 public:
  Chooser(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
          const Schedule& schedule, Meter& meter)
      : plan_(plan),
        options_(options),
        order_(order),
        schedule_(schedule),
        meter_(meter),
        whole_(Program::whole(plan.columns)),
        budget_(options, whole_, schedule.slice_rows()) {}

  Strategy choose() {
    budget_.require(0, "", "");
    Input input = open_input(plan_, whole_);
    if (input.source->manifest().random_access) {
      const char* name = input.stored ? "row store" : "direct";
      return strategy(name, direct_supplier(std::move(input), meter_), whole_);
    }
    Program late = Program::late_part(plan_.columns);
    Program early = Program::whole(late.inputs());
    // The two programs read the same columns, but perhaps in another order.
    input.columns = reorder(input.columns, early);
    const Feed feed(std::move(input), std::move(early), order_.seed);
    budget_.require(store_bytes(feed) + feed.reader_bytes, "holding the rows",
                    "select fewer columns");
    Input stored{store(feed), first_columns(late.inputs().size()), true};
    return strategy("row store", direct_supplier(std::move(stored), meter_), std::move(late));
  }

 private:
  /// The source of `program`'s inputs: the files, or what `cache()` made of them.
  Input open_input(const Plan& plan, const Program& program) {
    std::vector<int> wanted = program.source_columns();
    if (!plan.cached) return {plan.source, wanted};
    // In a fixed order, so that loaders which want the same columns share a store.
    std::vector<int> sorted = wanted;
    std::ranges::sort(sorted);
    std::vector<NodePtr> nodes;
    nodes.reserve(sorted.size());
    for (const int column : sorted) nodes.push_back(plan.cached->columns[column]);
    for (int& column : wanted) {
      column = static_cast<int>(std::ranges::lower_bound(sorted, column) - sorted.begin());
    }
    Program upstream = Program::whole(std::move(nodes));
    Input input = open_input(*plan.cached, upstream);
    const Feed feed(std::move(input), std::move(upstream), order_.seed);
    budget_.require(feed.reader_bytes, "reading the files", "select fewer columns");
    return {store(feed), wanted, true};
  }

  [[nodiscard]] std::vector<int> reorder(const std::vector<int>& columns, const Program& to) const {
    std::vector<int> result;
    for (const NodePtr& node : to.inputs()) {
      result.push_back(columns[std::ranges::find(whole_.inputs(), node) - whole_.inputs().begin()]);
    }
    return result;
  }

  std::shared_ptr<const Source> store(const Feed& feed) {
    RowStore rows =
        open_row_store(feed, {budget_.supply_bytes(), budget_.shared_threads()}, meter_);
    budget_.set_stored_bytes(budget_.stored_bytes() + rows.mapped_bytes);
    return std::move(rows.source);
  }

  Strategy strategy(std::string name, std::unique_ptr<Supplier> supplier, Program program) const {
    return {.name = std::move(name),
            .supplier = std::move(supplier),
            .stored_bytes = budget_.stored_bytes(),
            .recipe = {.program = std::move(program),
                       .schema = std::make_shared<const Schema>(schema_of(plan_.columns)),
                       .source = plan_.source,
                       .pool = BufferPool(budget_.batch_pool_bytes()),
                       .piece_rows = budget_.piece_rows(),
                       .skip_bad_rows = options_.on_error == OnError::kSkip},
            .prefetch = budget_.prefetch()};
  }

  const Plan& plan_;
  const LoaderOptions& options_;
  const OrderSpec& order_;
  const Schedule& schedule_;
  Meter& meter_;
  Program whole_;
  Budget budget_;
};

}  // namespace

Strategy choose_strategy(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
                         const Schedule& schedule, Meter& meter) {
  return Chooser(plan, options, order, schedule, meter).choose();
}

}  // namespace headrace
