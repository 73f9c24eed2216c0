#include "core/fail.h"
#include "dataset/files/file_loader.h"
#include "dataset/logical/define_op.h"

namespace headrace::dataset {

struct LoadFiles {
  std::string column;
  LoadFilesOptions options;

  // The first call works these out, so that they are the same in every process.
  std::string folder;  ///< The root, or else the current folder. It is absolute.
  std::optional<FileSample> sample;

  void apply(Plan& plan) {
    const NodePtr names = plan.column(column);
    const std::string into = options.into.value_or(column);
    check_columns(plan, names->field, into);
    if (folder.empty()) {
      std::vector<std::string> root = {storage::absolute_path(options.root.value_or("."))};
      storage::pin_paths(root, options.storage);
      folder = root.front();
    }
    auto files = std::make_shared<NamedFiles>(folder, options.root.has_value(), options.storage);
    if (options.root) check_root(*files);
    if (!sample) sample = sample_named_files(plan, names, *files);
    files->rely_on(sample->live_hosts);
    const bool remote = sample->remote || is_remote_path(folder);
    const NodePtr contents =
        derive({.field = Field{.name = into, .kind = Kind::kBytes},
                .cell_bytes = sample->mean_bytes,
                .transform = file_loader(plan, names, std::move(files), remote),
                .inputs = {names},
                .after_shuffle = true},
               fmt::format("load_files {} {}", options.root.has_value(), folder));
    if (into == column) {
      plan.replace(names, contents);
    } else {
      plan.columns.push_back(contents);
    }
  }

 private:
  void check_columns(const Plan& plan, const Field& names, const std::string& into) const {
    if (names.kind != Kind::kString && names.kind != Kind::kBytes) {
      fail<ArgumentError>(
          "load_files needs a column of file names, but '{}' is {}; make the names with map()",
          column, names.type_name());
    }
    if (into.empty()) fail<ArgumentError>("into is empty");
    const auto takes_the_name = [&](const NodePtr& node) { return node->field.name == into; };
    if (into != column && std::ranges::any_of(plan.columns, takes_the_name))
      fail<ArgumentError>("there is a column '{}' already; give into= another name", into);
  }

  /// Reading from a store may be allowed where the listing that finds a folder is not.
  void check_root(const NamedFiles& files) const {
    if (is_remote_path(folder)) return;
    const std::optional<storage::FileInfo> info = files.system_for(folder).stat(folder);
    if (!info) fail<NotFoundError>("root '{}' does not exist", folder);
    if (!info->folder) fail<ArgumentError>("root '{}' is a file, and not a folder", folder);
  }
};
HEADRACE_FIELDS(LoadFiles, column, options, folder, sample)
HEADRACE_OP(LoadFiles)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::load_files(const std::string& column, const LoadFilesOptions& options) const {
  return dataset::extend_with(*this, dataset::LoadFiles{column, options});
}

}  // namespace headrace
