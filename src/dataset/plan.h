#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dataset/images/image_columns.h"
#include "dataset/logical/op.h"
#include "dataset/node.h"
#include "headrace/dataset.h"
#include "storage/cache/indexes.h"

namespace headrace::dataset {

struct Mixture;
struct ScanPipeline;

/// How whoever reads a plan wants the row stores of its `cache()` verbs to be opened.
struct StoreOpener {
  bool skip_bad_rows = false;
  uint64_t seed = 0;  ///< For random transforms before a cache.

  /// Finds or builds the store that holds the pipeline's outputs.
  std::function<formats::SourcePtr(const ScanPipeline&)> open;

  /// If set, it says whether that store exists already.
  std::function<bool(const ScanPipeline&)> is_built;
};

/// Says that a plan's rows are consecutive rows of `source`, from the id `first` on.
struct IdOrigin {
  formats::SourcePtr source;
  int64_t first = 0;
};

using View = std::function<formats::SourcePtr(formats::SourcePtr)>;

}  // namespace headrace::dataset

namespace headrace {

/// What a `Dataset` holds: a graph of columns over a source.
struct Plan {
  /// The rows that the nodes without a transform read. It computes them anew, past any cache.
  formats::SourcePtr source;

  /// Set if `source` stands on a `cache()`. It gives the same rows from row stores, of which only
  /// `columns` can be read.
  std::function<formats::SourcePtr(std::span<const int> columns, const dataset::StoreOpener&)>
      open_stores;

  /// Set if an epoch mixes parts of `source`, and does not hold each of its rows once.
  std::shared_ptr<const dataset::Mixture> mixture;

  /// If its source is set, a loader gives each row the id that it has there, and that id's draws.
  dataset::IdOrigin id_origin;

  std::vector<dataset::NodePtr> columns;
  std::vector<dataset::NodePtr> hidden;  ///< Out of the schema, but still open to later verbs.

  // These two counts keep the draws of one transform apart from those of the next.
  std::map<std::string, int64_t> random_transforms;  ///< By column.
  int64_t maps = 0;

  dataset::ImageColumns image_columns;

  std::vector<std::string> classes;
  std::string categories;  ///< Stands for all classes, vocabularies and versioned maps so far.

  /// Changes when a file is written again, as far as that is known without asking storage.
  std::string stamp;

  /// One for each array, and invalid if `select` has left it unread. It is computed when a plan
  /// that shares it first needs it.
  std::vector<std::shared_future<std::string>> array_hashes;

  bool holds_rows = false;  ///< Whether some rows are in the plan itself, and in no file.
  bool replaying = false;   ///< Whether the calls are being made again, from `logical`.

  storage::Indexes indexes;

  /// The results of filters that ran in order. Their functions may keep state, and so cannot be
  /// called again. Each is named by its place in the plan, and a run's folder keeps them.
  std::map<std::string, Buffer> ordered_filters;

  dataset::LogicalPlan logical;

  [[nodiscard]] int64_t rows() const { return source->manifest().rows(); }

  /// The same, unless it is a mix.
  [[nodiscard]] int64_t epoch_rows() const;

  /// Makes each column of `files` a node. A reader calls it.
  void set_source(formats::SourcePtr files);

  /// A reader of files calls it with what `storage::FileSet` gives, before it looks for an index.
  void set_stamp(const std::string& of_files, const std::string& identity);

  /// Returns a hash of the arrays that hold the rows, for a cursor. It is empty if there are none.
  [[nodiscard]] std::string content_hash() const;

  /// Changes which rows there are, both in `source` and in the row stores.
  void add_view(const dataset::View& view);

  /// Returns `source`, or what `open_stores` gives.
  [[nodiscard]] formats::SourcePtr open(std::span<const int> wanted,
                                        const dataset::StoreOpener& opener) const;

  /// Finds a column, or a hidden one. Throws an ArgumentError that lists the names there are.
  [[nodiscard]] dataset::NodePtr column(const std::string& name) const;

  /// Likewise for several names. A struct's name stands for all its fields.
  [[nodiscard]] std::vector<dataset::NodePtr> named(const std::vector<std::string>& names) const;

  /// Returns what the last `decode_image` took the column for, or null if none gave it.
  [[nodiscard]] const dataset::ImageColumn* image_column(const std::string& name) const;

  void replace(const dataset::NodePtr& old_node, const dataset::NodePtr& new_node);
};

}  // namespace headrace

namespace headrace::dataset {

Dataset open_dataset(const Op& reader);
Dataset extend_dataset(const Dataset& dataset, const Op& verb);

/// Makes the calls again. Throws DataError if they give other rows than they did.
Dataset replay(const LogicalPlan& logical, const storage::Indexes& indexes);

/// The same for several plans. Calls that they share are made only once.
std::vector<std::shared_ptr<const Plan>> replay(const std::vector<LogicalPlan>& plans,
                                                const storage::Indexes& indexes);

/// Returns what `Dataset::serialize` does.
std::string encode_plan(const Plan& plan);

/// Returns the class names that all of `columns` which have some agree on, or else those of the
/// column "label". It returns null if no column has any.
const std::vector<std::string>* main_classes(std::span<const NodePtr> columns);

/// Throws an ArgumentError if a column has a type that cannot be read.
void require_readable(std::span<const NodePtr> columns);

}  // namespace headrace::dataset
