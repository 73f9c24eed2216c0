#include "loader/saved_cursor.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "headrace/printable.h"
#include "headrace/warning.h"
#include "order/mix_cursor.h"

namespace headrace::loader {
namespace {

template <typename T>
void require_same(std::string_view option, const T& saved, const T& own) {
  if (saved == own) return;
  fail<CursorError>(
      "the cursor stands for another order: it was saved with {0}={1}, but this "
      "loader has {0}={2}; pass {0}={1} to resume",
      option, saved, own);
}

void require_same_files(const Cursor& saved, const Cursor& own) {
  if (saved.rows != own.rows) {
    fail<CursorError>(
        "the cursor is from other data: that had {} rows, and this dataset has {}. "
        "Resume on the same files, or start afresh with set_epoch({})",
        saved.rows, own.rows, saved.epoch);
  }
  if (saved.fingerprint != own.fingerprint) {
    fail<CursorError>(
        "the cursor is from other data: the files' names, sizes or row counts do not "
        "match its fingerprint. Resume on the same files, or start afresh with "
        "set_epoch({})",
        saved.epoch);
  }
}

void require_same_content(const Cursor& saved, const std::string& content) {
  if (saved.content != content) {
    fail<CursorError>(
        "the cursor is from other data: the arrays have the same shapes, but other values. Resume "
        "on the same arrays, and seed whatever makes them; or start afresh with set_epoch({}). "
        "The values are hashed once, at a dataset's first cursor, so later changes in place are "
        "not seen. To load the state anyway, remove its key 'content'",
        saved.epoch);
  }
}

void require_same_order(const Cursor& saved, const Cursor& own, const std::string& lengths) {
  const auto quoted = [](Shuffle shuffle) { return fmt::format("'{}'", name_of(shuffle)); };
  require_same("shuffle", quoted(saved.order.shuffle), quoted(own.order.shuffle));
  require_same("seed", saved.order.seed, own.order.seed);
  require_same("lanes", saved.order.lanes, own.order.lanes);
  require_same("window_rows", saved.order.window_rows, own.order.window_rows);
  if (saved.position == 0) return;
  const auto column = [](const Cursor& cursor) {
    const std::string& name = cursor.length_groups.column;
    return name.empty() ? "None" : fmt::format("'{}'", printable(name));
  };
  require_same("group_by_length", column(saved), column(own));
  if (saved.length_groups.lengths != lengths) {
    fail<CursorError>(
        "the cursor stands for another order: the rows of column {} had other lengths. Resume with "
        "the same tokenizer and verbs, or start afresh with set_epoch({})",
        column(own), saved.epoch);
  }
}

/// `places` has, by name, the index in `saved` of each source that has left the mix.
void warn_of_new_names(const Cursor& saved, const Cursor& own,
                       const std::map<std::string_view, size_t>& places,
                       std::span<const int64_t> taken) {
  std::map<std::string_view, std::string_view> left;
  for (const auto& [name, index] : places) {
    const MixedSource& was = saved.mix.sources[index];
    if (std::ranges::max(was.weights) > 0) left[was.fingerprint] = name;
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    const auto found = left.find(own.mix.sources[i].fingerprint);
    if (taken[i] > 0 || found == left.end()) continue;
    warn(
        fmt::format("the source '{}' starts at its first pass, though it looks like the cursor's "
                    "'{}'. To go on from there, give it that name",
                    own.mix.sources[i].name, printable(found->second)));
    return;
  }
}

/// Sources that have left the mix stay in the cursor, in case they come back.
void take_over_sources(const Cursor& saved, Cursor& own) {
  const std::vector<int64_t> saved_taken = order::rows_taken(saved);
  std::map<std::string_view, size_t> by_name;
  for (size_t i = 0; i < saved_taken.size(); ++i) by_name[saved.mix.sources[i].name] = i;
  std::vector<int64_t> taken;
  for (const MixedSource& source : own.mix.sources) {
    const auto found = by_name.extract(source.name);
    taken.push_back(found ? saved_taken[found.mapped()] : 0);
    if (taken.back() == 0) continue;
    const MixedSource& was = saved.mix.sources[found.mapped()];
    if (was.rows != source.rows || was.fingerprint != source.fingerprint) {
      fail<CursorError>(
          "the cursor is from other data: the source '{}' had other files, values or rows ({} "
          "rows, and now {}). Resume on the same ones, or give the source a new name to start it "
          "afresh",
          source.name, was.rows, source.rows);
    }
    require_same("lanes", was.lanes, source.lanes);
    require_same("window_rows", was.window_rows, source.window_rows);
  }
  if (by_name.size() == saved_taken.size()) {
    fail<CursorError>(
        "the cursor is from another mix: this one has none of its sources, such as '{}'",
        printable(by_name.begin()->first));
  }
  warn_of_new_names(saved, own, by_name, taken);
  for (const auto& [name, index] : by_name) {
    MixedSource& left = own.mix.sources.emplace_back(saved.mix.sources[index]);
    left.weights.assign(own.mix.stages.size(), 0);
    taken.push_back(saved_taken[index]);
  }
  if (own.position >= own.rows) {
    ++own.epoch;
    own.position = 0;
  }
  order::set_rows_taken(own, taken);
}

}  // namespace

Cursor take_over(const Cursor& saved, Cursor own, const std::string& content,
                 const std::string& lengths, std::optional<int64_t> global_batch_size) {
  const bool mixed = !own.mix.sources.empty();
  if (mixed == saved.mix.sources.empty()) {
    fail<CursorError>(
        "the cursor is from other data: that was {} mix, and this dataset is {}. A cursor of a mix "
        "loads into any mix that shares a source with it",
        mixed ? "no" : "a", mixed ? "one" : "none");
  }
  if (!mixed) require_same_files(saved, own);
  if (saved.fingerprint == own.fingerprint) require_same_content(saved, content);
  require_same_order(saved, own, lengths);
  const bool keeps_own_size = global_batch_size && saved.first_batch_size != *global_batch_size;
  if (keeps_own_size && saved.position > 0 && saved.global_batch_size != *global_batch_size) {
    fail<CursorError>(
        "the cursor stands for other steps: it was saved with global_batch_size={0}, but this "
        "loader has global_batch_size={1}; pass global_batch_size={0} to resume. To change it in "
        "the middle of an epoch, pass the ramp global_batch_size=[(0, {1})]",
        saved.global_batch_size, *global_batch_size);
  }
  if (keeps_own_size) {
    own.global_batch_size = *global_batch_size;
  } else if (saved.global_batch_size > 0) {
    own.global_batch_size = saved.global_batch_size;
  }
  own.first_batch_size = saved.first_batch_size;
  own.epoch = saved.epoch;
  own.position = saved.position;
  own.extra_steps = saved.extra_steps;
  own.length_groups.lengths = saved.length_groups.lengths;
  own.length_groups.steps = saved.length_groups.steps;
  if (mixed) {
    Cursor reachable = saved;
    order::forget_unreachable_places(reachable);
    take_over_sources(reachable, own);
  }
  return own;
}

}  // namespace headrace::loader
