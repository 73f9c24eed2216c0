#include <optional>
#include <utility>

#include "core/fail.h"
#include "train/worker/context_state.h"

// Gives each loader its cursor, on the files that the run or its search began with.
namespace headrace {
namespace {

/// Moves `stream` to `cursor`. If files were added since the cursor was saved, it leaves those out,
/// and returns their number.
int64_t resume_stream(BatchStream& stream, const Cursor& cursor, const train::message::Enter& enter,
                      const train::FileRecords& records) {
  const auto begin = [&] { stream.begin(cursor, enter.rank, enter.world_size, enter.threads); };
  try {
    begin();
    return 0;
  } catch (const CursorError&) {
    if (stream.cursor().fingerprint == cursor.fingerprint) throw;
    int64_t ignored = 0;
    try {
      ignored = records.restrict(stream, cursor.fingerprint).value_or(0);
    } catch (const IoError&) {
      throw;
    } catch (const Error& obstacle) {
      fail<CursorError>(
          "the cursor is from other data, and the loader cannot keep to its earlier files: {}",
          obstacle.what());
    }
    if (ignored == 0) throw;
    if (stream.cursor().fingerprint != cursor.fingerprint) {
      fail<CursorError>(
          "the cursor is from other data. Files were added, but the earlier ones alone give other "
          "rows too: a file has changed, or a verb's argument has, such as a limit taken from "
          "len()");
    }
    begin();
    return ignored;
  }
}

/// Restricts a new trial's `stream` to the files of its search's first trial, so that the trials
/// can be compared. It returns how many files it leaves out, and warns if the rows still differ.
int64_t follow_search(BatchStream& stream, const std::string& name, bool leads,
                      const train::FileRecords& records, Context::State& state) {
  const std::string first = records.first_fingerprint(name, stream.cursor().fingerprint, leads);
  if (first == stream.cursor().fingerprint) return 0;
  int64_t ignored = 0;
  std::string cause;
  try {
    ignored = records.restrict(stream, first).value_or(0);
  } catch (const IoError&) {
    throw;
  } catch (const Error& obstacle) {
    cause = fmt::format(" ({})", obstacle.what());
  }
  if (leads && first != stream.cursor().fingerprint) {
    state.warn(fmt::format(
        "loader '{}' reads other rows than it did in the search's first trial{}. To compare "
        "trials on the same rows, pass another storage",
        name, cause));
  }
  return ignored;
}

}  // namespace

void Context::State::use(const std::string& name, std::shared_ptr<BatchStream> stream) {
  const bool leads = enter.rank == 0;
  stream->set_ranks_per_slice(enter.ranks_per_slice);
  stream->set_hosts({worker.token + name, enter.agents, enter.agents_ranks});
  int64_t ignored = 0;
  if (!run_.loaders.contains(name)) {
    if (stream->same_in_all_trials())
      ignored = follow_search(*stream, name, leads, worker.file_records, *this);
    run_.loaders[name].cursor = stream->first(enter.world_size);
  }
  Cursor& cursor = run_.loaders[name].cursor;
  try {
    ignored += resume_stream(*stream, cursor, enter, worker.file_records);
  } catch (const CursorError& error) {
    fail<CursorError>(
        "the run cannot go on with loader '{}', so pass another storage to start afresh: {}", name,
        error.what());
  }
  // A mix takes the cursor over under its own sources and weights.
  if (!cursor.mix.sources.empty()) cursor = stream->cursor();
  if (leads && ignored > 0) {
    warn(fmt::format(
        "loader '{}' goes on with the files that it began with, and ignores {} new {}. To train on "
        "all files, pass another storage",
        name, ignored, ignored == 1 ? "file" : "files"));
  }
  if (leads) worker.file_records.remember(*stream, cursor);
  streams_[name] = std::move(stream);
}

}  // namespace headrace
