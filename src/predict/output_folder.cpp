#include "predict/output_folder.h"

#include <algorithm>

#include "core/fail.h"
#include "core/host.h"
#include "core/thread/parallel_for.h"
#include "predict/model_inputs.h"
#include "storage/local/file_system.h"

namespace headrace::predict {
namespace {

constexpr std::string_view kSuccess = "_SUCCESS";

}  // namespace

std::shared_ptr<const storage::FileSystem> file_system_for_parts(const std::string& path,
                                                                 const StorageOptions& options) {
  const auto files = storage::file_system_for(path, options);
  return files->remote() ? files : storage::local_file_system(storage::Durability::kFlushed);
}

OutputFolder::OutputFolder(const std::string& path, const StorageOptions& options,
                           const std::vector<Range>& tasks)
    : path_(storage::writable_path(path)), files_(file_system_for_parts(path_, options)) {
  while (path_.ends_with('/')) path_.pop_back();
  const size_t digits = std::to_string(tasks.back().end).size();
  for (const Range& ids : tasks)
    names_.push_back(fmt::format("part-{:0{}}.parquet", ids.begin, digits));
  std::ignore = list_parts();
  lock_.emplace(path_, options);
}

OutputFolder::~OutputFolder() {
  try {
    remove_unfinished_files();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run removes them.
  }
}

void OutputFolder::refuse(std::string_view holds) const {
  fail<ArgumentError>(
      "'{}' holds {}. Nothing in it was changed. Pass a new folder, or remove this one first",
      path_, holds);
}

std::string_view OutputFolder::name_of(const storage::FileInfo& file) const {
  return std::string_view(file.path).substr(path_.size() + 1);
}

std::optional<int64_t> OutputFolder::task_of(const storage::FileInfo& part) const {
  const auto found = std::lower_bound(names_.begin(), names_.end(), name_of(part));
  if (found == names_.end() || *found != name_of(part)) return std::nullopt;
  return found - names_.begin();
}

int OutputFolder::threads() const {
  constexpr int kRequests = 16;
  return files_->remote() ? kRequests : std::min(static_cast<int>(usable_cpus()), kRequests);
}

std::vector<storage::FileInfo> OutputFolder::list() const {
  const std::optional<storage::FileInfo> folder = files_->stat(path_);
  if (!folder) return {};
  if (!folder->folder) {
    fail<ArgumentError>("'{}' is a file. Pass a folder, in which a file is written for each task",
                        path_);
  }
  std::vector<storage::FileInfo> files = files_->list(path_, /*recursive=*/false);
  std::ranges::sort(files, {}, &storage::FileInfo::path);
  return files;
}

/// Returns the files that are named like any prediction's parts, and refuses all others.
std::vector<storage::FileInfo> OutputFolder::list_parts() const {
  std::vector<storage::FileInfo> parts;
  for (storage::FileInfo& file : list()) {
    const std::string_view name = name_of(file);
    const bool ours = file.folder ? name == FolderLock::kSubfolder : name == kSuccess;
    if (ours || name.starts_with('.')) continue;
    if (file.folder || !name.starts_with("part-") || !name.ends_with(".parquet"))
      refuse(fmt::format("'{}', which Headrace has not written", name));
    parts.push_back(std::move(file));
  }
  return parts;
}

Parts OutputFolder::read_parts(Provenance& wanted) const {
  const std::vector<storage::FileInfo> files = list_parts();
  std::vector<formats::ParquetSummary> summaries(files.size());
  parallel_for(std::ssize(files), threads(), [&](int64_t index, int /*worker*/) {
    try {
      summaries[index] = formats::summarize_parquet(*files_, files[index]);
    } catch (const DataError& error) {
      fail<ArgumentError>("{}. Remove that file to have it written again, or pass a new folder",
                          error.what());
    }
  });
  Parts parts;
  for (size_t index = 0; index < files.size(); ++index) {
    const std::optional<Provenance> stored = Provenance::from_note(summaries[index].note);
    const std::string other = stored ? wanted.difference_to(*stored) : "";
    if (!other.empty()) refuse("the results of " + other);
    const std::optional<int64_t> task = task_of(files[index]);
    if (!stored || !task)
      refuse(fmt::format("'{}', which Headrace has not written", name_of(files[index])));
    if (!parts.empty() && stored->weights != wanted.weights)
      refuse("the results of models with different weights");
    if (const auto input = changed_input(wanted.inputs, stored->inputs))
      refuse("the results of different versions of " + *input);
    wanted.weights = stored->weights;
    add_inputs(wanted.inputs, stored->inputs);
    parts[*task] = std::move(summaries[index]);
  }
  return parts;
}

void OutputFolder::reopen() const {
  const std::string mark = fmt::format("{}/{}", path_, kSuccess);
  if (files_->stat(mark)) files_->remove(mark);
}

/// A worker that is killed leaves the file that it was writing to a local disk.
void OutputFolder::remove_unfinished_files() const {
  if (files_->remote()) return;
  for (const storage::FileInfo& file : list()) {
    const std::string_view name = name_of(file);
    if (name.starts_with(".headrace-") && name.ends_with(".part")) files_->remove(file.path);
  }
}

void OutputFolder::finish(const Parts& parts, const std::string& schema) {
  lock_->check();
  std::map<std::string, storage::FileInfo> found;
  for (const storage::FileInfo& file : list()) found.emplace(file.path, file);
  std::vector<storage::FileInfo> narrower;
  for (int64_t task = 0; task < std::ssize(names_); ++task) {
    // A network file system may list a new file only after a while.
    const auto listed = found.find(path_of(task));
    const auto file = listed == found.end() ? files_->stat(path_of(task)) : listed->second;
    if (!file || !parts.contains(task)) {
      fail<IoError>("'{}' is missing; run the same command again to write it", path_of(task));
    }
    if (!formats::same_schema(parts.at(task).schema, schema)) narrower.push_back(*file);
  }
  parallel_for(std::ssize(narrower), threads(), [&](int64_t index, int /*worker*/) {
    formats::widen_parquet(*files_, narrower[index], schema);
  });
  remove_unfinished_files();
  const std::string mark = fmt::format("{}/{}", path_, kSuccess);
  if (!found.contains(mark)) files_->create(mark)->commit();
}

}  // namespace headrace::predict
