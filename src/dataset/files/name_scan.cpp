#include "dataset/files/name_scan.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "core/column/cells.h"
#include "core/fingerprint.h"
#include "core/thread/parallel_for.h"
#include "dataset/column_scan.h"
#include "dataset/plan_source.h"
#include "storage/listing/file_set.h"

namespace headrace::dataset {
namespace {

/// Reaching the middle of a block can mean decoding all before it, so these are the first rows of
/// evenly spaced blocks.
std::vector<std::string> sample_of_names(const Plan& plan, const NodePtr& names) {
  constexpr int64_t kNames = 64;
  const formats::Manifest& manifest = plan.source->manifest();
  const auto executor = std::make_shared<const Executor>(Executor::whole({names}));
  const bool cheap = manifest.random_access && !manifest.remote && !executor->calls_function();
  const int64_t places =
      cheap ? std::min(kNames, manifest.rows()) : std::min<int64_t>(4, manifest.blocks());
  const BufferPool pool(0);
  std::vector<std::string> sample;
  for (int64_t place = 0; place < places; ++place) {
    Range ids = cheap ? even_part(manifest.rows(), places, place)
                      : manifest.block_ids(place * manifest.blocks() / places);
    ids.end = ids.begin + (cheap ? 1 : std::min(ids.size(), kNames / places));
    Column column;
    const auto scanner = plan_scanner(*plan.source, executor, ids, pool);
    scanner->next(ids.size(), {&column, 1});
    for (const Cell name : column.cells) sample.emplace_back(text_of(name));
  }
  executor->stop_processes();
  return sample;
}

/// These are added up, so that the order in which the files are looked up does not matter.
uint64_t hash_of_stamps(const storage::FileSystem& system, const std::vector<std::string>& paths) {
  uint64_t sum = 0;
  for (const std::optional<storage::FileInfo>& file :
       storage::stat_files(system, paths, /*guessed=*/true)) {
    if (!file) continue;
    sum += hash_bytes(cell_of(fmt::format("{} {} {}", file->path, file->size, file->modified_ns)));
  }
  return sum;
}

}  // namespace

FileSample sample_named_files(const Plan& plan, const NodePtr& names, const NamedFiles& files) {
  constexpr int64_t kUsualPhotoBytes = 128 * kKiB;
  constexpr int kLookups = 32;
  const std::vector<std::string> sample = sample_of_names(plan, names);
  const bool remote = std::ranges::any_of(sample, [&](const std::string& name) {
    const NamedFiles::Found found = files.resolve(name);
    return found.trouble.empty() && is_remote_path(found.file.path);
  });
  std::mutex mutex;
  int64_t bytes = 0;
  int64_t count = 0;
  std::set<std::string> hosts;
  parallel_for(std::ssize(sample), remote ? kLookups : 1, [&](int64_t i, int /*worker*/) {
    const NamedFiles::Found found = files.find(sample[i]);
    if (!found.trouble.empty()) return;
    const std::scoped_lock lock(mutex);
    bytes += found.file.size;
    ++count;
    hosts.insert(origin_of(found.file.path));
  });
  hosts.erase("");
  return {count == 0 ? kUsualPhotoBytes : divide_up(bytes, count),
          remote,
          {hosts.begin(), hosts.end()}};
}

std::string identify_named_files(const Plan& plan, const NodePtr& names, const NamedFiles& files) {
  std::atomic<uint64_t> sum = 0;
  std::mutex mutex;
  // Remote files are looked up together, since one listing then answers for a whole folder.
  std::map<const storage::Store*, std::vector<std::string>> remote;
  const auto visit = [&](const Tile& tile, const ReasonOf& /*reason_of*/) {
    std::vector<std::string> local;
    for (const Cell name : tile.columns[0].cells) {
      NamedFiles::Found found = files.resolve(text_of(name));
      if (!found.trouble.empty()) continue;
      const std::scoped_lock lock(mutex);
      const storage::Store* store = storage::store_of(found.file.path);
      (store != nullptr ? remote[store] : local).push_back(std::move(found.file.path));
    }
    sum += hash_of_stamps(files.system_for("/"), local);
  };
  scan_column(plan, names,
              {.title = "inspecting the files of " + plan.source->manifest().title,
               .through_stores = names->lineage.costly_cache},
              visit);
  std::string hosts;
  for (const auto& [store, paths] : remote) {
    const storage::FileSystem& system = files.system_for(paths.front());
    sum += hash_of_stamps(system, paths);
    hosts += ' ' + system.host();
  }
  return std::to_string(sum) + hosts;
}

}  // namespace headrace::dataset
