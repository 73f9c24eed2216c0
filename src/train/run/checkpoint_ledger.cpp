#include "train/run/checkpoint_ledger.h"

#include "train/checkpoint/retention.h"

namespace headrace::train {

CheckpointLedger::CheckpointLedger(const Journal::Past& journal) {
  bool stored = false;
  for (const Journal::Entry& entry : journal.entries) {
    const std::optional<int64_t> generation = count_in(entry.fields, "generation");
    // A damaged journal may have lost the entry of any checkpoint.
    if (generation && journal.damage.empty()) generations_.insert(*generation);
    // A driver that has ended in good order has removed what it left unfinished.
    if (entry.event == "end" && !entry.fields.contains("cause")) generations_.clear();
    if (entry.event == "checkpoint") completed_.insert(text_in(entry.fields, "name"));
    if (entry.event == "checkpoint" && !entry.fields.contains("resumable")) ++resumable_;
    if (entry.event == "damage") damaged_.insert(text_in(entry.fields, "name"));
    stored = entry.event == "checkpoint" || (stored && entry.event != "start");
    ended_ |= stored && entry.event == "end" && !entry.fields.contains("cause");
  }
}

bool CheckpointLedger::unfinished(const std::string& name) const {
  return generations_.contains(generation_of(name).value_or(-1)) && !completed_.contains(name);
}

bool CheckpointLedger::died_publishing(const std::string& name) const {
  return !ended_ && resumable_ <= 1 && completed_.contains(name);
}

}  // namespace headrace::train
