#include "dataset/tokenize/tokenizing_pass.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/host.h"
#include "core/progress.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "storage/cache/host_cache.h"

namespace headrace::dataset {
namespace {

/// Estimates the text in a row of a block. The constant stands for the cost of any row.
int64_t text_bytes(const TokenizingPass& pass, int64_t block) {
  int64_t bytes = 32;
  for (const int column : pass.executor.source_columns())
    bytes += pass.source.cell_bytes(block, column);
  return bytes;
}

/// Returns the first id of each piece, and then the row count. All ranks must get the same.
///
/// Each new entry of the cache looks at all others. So there are only as many pieces as the square
/// root of the text's size: about 90 for a gigabyte, and 2,900 for a terabyte.
std::vector<int64_t> cut_into_pieces(const TokenizingPass& pass) {
  const formats::Manifest& manifest = pass.source.manifest();
  double total = 0;
  for (int64_t block = 0; block < manifest.blocks(); ++block)
    total += static_cast<double>(manifest.block_ids(block).size() * text_bytes(pass, block));
  const auto wanted = static_cast<int64_t>(std::sqrt(total * 128 * kKiB));
  std::vector<int64_t> starts = {0};
  int64_t open_bytes = 0;
  for (int64_t block = 0; block < manifest.blocks(); ++block) {
    const Range ids = manifest.block_ids(block);
    const int64_t bytes = ids.size() * text_bytes(pass, block);
    const int64_t parts = std::clamp<int64_t>(bytes / wanted, 1, ids.size());
    open_bytes += bytes;
    if (open_bytes < wanted && ids.end < manifest.rows()) continue;
    for (int64_t part = 0; part < parts; ++part)
      starts.push_back(ids.begin + even_part(ids.size(), parts, part).end);
    open_bytes = 0;
  }
  return starts;
}

/// Returns the system's number for one of the CPUs that this process may use.
int cpu_number(int index) {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return index;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set) && index-- == 0) return cpu;
  }
  return index;
}

/// Tokenizes rows on one thread. It keeps its scanner from one piece to the next, since a
/// compressed file can only be entered at its start.
class TileTokenizer {
 public:
  explicit TileTokenizer(const TokenizingPass& pass) : pass_(pass) {}

  /// Tokenizes some of the first of `ids`, and returns how many.
  int64_t add_next(Range ids, TokenPieceWriter& writer) {
    move_to(ids.begin);
    const int64_t rows = std::min({tile_rows_, ids.size(), ahead_.size()});
    const std::vector<int64_t> tile = consecutive(ids.begin, rows);
    BadRows bad(/*tolerated=*/true);
    const RowContext context{tile, 0, 0, pass_.source, pool_, bad};
    std::vector<Column> made(2);
    Executor::Work work = pass_.executor.read(*scanner_, made, context, /*by_dictionary=*/false);
    pass_.executor.finish(work, made, context);
    if (!bad.reasons().empty()) throw DataError(bad.reasons().begin()->second);
    writer.add(ids.begin, made[0].cells, made[1].cells);
    ahead_.begin += rows;
    return rows;
  }

 private:
  void move_to(int64_t id) {
    check_cancelled();
    const formats::Manifest& manifest = pass_.source.manifest();
    if (id < ahead_.begin || id >= ahead_.end || (id > ahead_.begin && manifest.random_access)) {
      const int64_t block = manifest.block_of(id);
      ahead_ = {id, manifest.block_ids(block).end};
      // A tokenizer spreads only a large call over its own threads.
      tile_rows_ = divide_up(pass_.in_process ? 6 * kMiB : 512 * kKiB, text_bytes(pass_, block));
      scanner_.reset();
      scanner_ = pass_.source.scan(ahead_, pass_.executor.source_columns(), pool_);
    }
    while (ahead_.begin < id) {
      check_cancelled();
      const int64_t rows = std::min(tile_rows_, id - ahead_.begin);
      std::vector<Column> passed = pass_.executor.make_inputs(rows, std::vector<Column>(2), pool_);
      scanner_->next(rows, passed);
      ahead_.begin += rows;
    }
  }

  const TokenizingPass& pass_;
  BufferPool pool_{64 * kMiB};
  std::unique_ptr<formats::Scanner> scanner_;
  Range ahead_;  ///< The rows that the scanner has left.
  int64_t tile_rows_ = 1;
};

class TokenStoreBuilder {
 public:
  explicit TokenStoreBuilder(const TokenizingPass& pass)
      : pass_(pass),
        title_(pass.source.manifest().title),
        key_(Fingerprint()
                 .add("tokens 1")
                 .add(pass.source.identity() + pass.executor.files_identity())
                 .add(pass.executor.outputs().front()->signature)
                 .hex()),
        starts_(cut_into_pieces(pass)),
        mappings_(starts_.size() - 1) {}

  TokenStore open() && {
    int64_t missing_rows = 0;
    for (size_t piece = 0; piece < mappings_.size(); ++piece) {
      if (find(piece)) continue;
      missing_.push_back(piece);
      missing_rows += ids_of(piece).size();
    }
    if (!missing_.empty()) make_missing(missing_rows);
    TokenStore store{.piece_starts = std::move(starts_)};
    for (Buffer& mapping : mappings_) store.pieces.emplace_back(std::move(mapping));
    return store;
  }

 private:
  [[nodiscard]] Range ids_of(size_t piece) const { return {starts_[piece], starts_[piece + 1]}; }

  [[nodiscard]] std::string key_of(size_t piece) const {
    return Fingerprint().add(key_).add(starts_[piece]).add(starts_[piece + 1]).hex();
  }

  [[nodiscard]] std::string claim_path(size_t piece) const {
    return cache_.lock_path(key_of(piece) + "-piece");
  }

  bool find(size_t piece) {
    const std::optional<storage::CacheEntry> entry = cache_.open(key_of(piece));
    if (entry) mappings_[piece] = entry->map();
    return entry.has_value();
  }

  void make_missing(int64_t rows) {
    if (!pass_.computable) {
      fail<DataError>(
          "this host's cache has no tokens for '{}', and the tokenizer could not be pickled with "
          "the dataset. Pass tokenize() a name or a tokenizer.json, or make the dataset in this "
          "process",
          title_);
    }
    // If the tokenizer runs in this process, one thread reads while the other waits for it.
    const int64_t wanted =
        pass_.in_process ? 2 : std::max<int64_t>(pass_.processes.value_or(usable_cpus()), 1);
    const auto threads = static_cast<int>(std::min(wanted, std::ssize(missing_)));
    Progress progress("tokenizing " + title_, rows, "rows");
    std::atomic<size_t> next = 0;
    parallel_for(threads, threads, [&](int64_t thread, int /*worker*/) {
      const std::optional<storage::FileLock> cpu = claim_cpu(static_cast<int>(thread));
      TileTokenizer tokenizer(pass_);
      for (size_t i = next++; i < missing_.size(); i = next++) {
        const size_t piece = missing_[i];
        const auto claim = storage::FileLock::try_take(claim_path(piece));
        if (!claim || !make(piece, tokenizer, progress)) progress.add(ids_of(piece).size());
      }
    });
    // The rest are with other processes. If one of those is killed, its pieces are made here.
    std::erase_if(missing_, [&](size_t piece) { return mappings_[piece].data() != nullptr; });
    parallel_for(std::ssize(missing_), threads, [&](int64_t i, int worker) {
      const auto claim = storage::FileLock::take(claim_path(missing_[i]), awaited(worker));
      TileTokenizer tokenizer(pass_);
      make(missing_[i], tokenizer, progress);
    });
    pass_.executor.stop_processes();
  }

  /// A rank that comes alone gets all CPUs, and ranks that come together do not crowd them.
  [[nodiscard]] std::optional<storage::FileLock> claim_cpu(int thread) const {
    if (pass_.in_process || pass_.processes) return std::nullopt;
    return storage::FileLock::take(
        cache_.lock_path(fmt::format("{}-cpu-{}", key_, cpu_number(thread))), awaited(thread));
  }

  /// Only one thread says what it waits for.
  [[nodiscard]] std::string awaited(int thread) const {
    return thread == 0 ? "another process to tokenize " + title_ : "";
  }

  /// Returns false if another process has made the piece meanwhile.
  bool make(size_t piece, TileTokenizer& tokenizer, Progress& progress) {
    bool made = false;
    const auto build = [&](storage::CacheEntryWriter& entry) {
      made = true;
      Range ids = ids_of(piece);
      // Growing an entry is slow. A token takes two bytes, and stands for three or four.
      entry.reserve(ids.size() * text_bytes(pass_, pass_.source.manifest().block_of(ids.begin)) *
                    2 / 3);
      TokenPieceWriter writer(entry);
      while (ids.size() > 0) {
        const int64_t rows = tokenizer.add_next(ids, writer);
        ids.begin += rows;
        progress.add(rows);
      }
      return writer.finish();
    };
    const std::string description =
        fmt::format("tokens of {}, piece {} of {}", title_, piece + 1, mappings_.size());
    mappings_[piece] = cache_.open_or_build(key_of(piece), description, build).map();
    return made;
  }

  const TokenizingPass& pass_;
  storage::HostCache cache_;
  std::string title_;
  std::string key_;
  std::vector<int64_t> starts_;
  std::vector<Buffer> mappings_;
  std::vector<size_t> missing_;
};

}  // namespace

TokenStore open_token_store(const TokenizingPass& pass) {
  try {
    return TokenStoreBuilder(pass).open();
  } catch (const storage::NoSpaceError& error) {
    fail<storage::NoSpaceError>(
        "cannot keep the tokens of '{}': {}. Set HEADRACE_CACHE_DIR to a folder with room, or "
        "raise HEADRACE_CACHE_SIZE",
        pass.source.manifest().title, error.what());
  }
}

}  // namespace headrace::dataset
