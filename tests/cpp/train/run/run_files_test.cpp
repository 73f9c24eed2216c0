#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "headrace/error.h"
#include "temporary_folder.h"
#include "train/checkpoint/retention.h"
#include "train/run/journal.h"

namespace headrace::train {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Adds checkpoints "0", "1" and so on, pruning as a driver does. Returns those kept, oldest first.
std::string keep(CheckpointIndex& checkpoints, const std::vector<Metric>& scores) {
  for (size_t i = 0; i < scores.size(); ++i) {
    checkpoints.add({.name = std::to_string(i), .metrics = {{"score", scores[i]}}});
    checkpoints.prune();
  }
  std::string names;
  for (const Checkpoint& checkpoint : checkpoints.newest_first()) names.insert(0, checkpoint.name);
  return names;
}

TEST(CheckpointIndex, KeepsTheLastAndTheBest) {
  const std::vector<Metric> scores = {5.0, int64_t{1}, 9.0, 2.0, 8.0, 4.0, 6.0};
  CheckpointIndex last({.keep_last = 3});
  EXPECT_EQ(keep(last, scores), "456");
  EXPECT_EQ(last.best(), std::nullopt);
  CheckpointIndex min({.keep_last = 1, .keep_best = 2, .metric = "score"});
  EXPECT_EQ(keep(min, scores), "136");
  EXPECT_EQ(min.best(), "1");
  CheckpointIndex max({.keep_last = 2, .metric = "score", .mode = Mode::kMax});
  EXPECT_EQ(keep(max, scores), "256");
  EXPECT_EQ(max.latest(), "6");
}

TEST(CheckpointIndex, OneThatIsNotResumableCanBeTheBestButDisplacesNoOther) {
  CheckpointIndex checkpoints({.keep_last = 2, .metric = "score"});
  checkpoints.add({.name = "0", .resumable = false});
  checkpoints.add({.name = "1"});
  checkpoints.add({.name = "2", .metrics = {{"score", 1.0}}, .resumable = false});
  checkpoints.add({.name = "3"});
  const std::vector<Checkpoint> dropped = checkpoints.prune();
  ASSERT_EQ(dropped.size(), 1);
  EXPECT_EQ(dropped[0].name, "0");
  EXPECT_EQ(checkpoints.best(), "2");
  checkpoints.forget("3");
  EXPECT_EQ(checkpoints.latest(), "1");
  EXPECT_EQ(checkpoints.newest_first().size(), 1);
}

TEST(CheckpointIndex, OneThatIsNotResumableGoesOnceTheRunHasGoneBackBehindIt) {
  for (const int64_t steps : {4, 5}) {
    CheckpointIndex checkpoints({.metric = "score"});
    checkpoints.add({.name = checkpoint_name(1, 0),
                     .state = {.version = {4}},
                     .metrics = {{"score", 1.0}},
                     .resumable = false});
    checkpoints.add({.name = checkpoint_name(2, 0),
                     .state = {.version = {steps}},
                     .metrics = {{"score", 2.0}}});
    checkpoints.prune();
    EXPECT_EQ(checkpoints.best(), checkpoint_name(steps == 4 ? 2 : 1, 0));
  }
}

TEST(CheckpointIndex, OnlyAFiniteNumberWinsAndOfEqualsTheFirst) {
  for (const Mode mode : {Mode::kMin, Mode::kMax}) {
    CheckpointIndex checkpoints({.keep_last = 1, .metric = "score", .mode = mode});
    EXPECT_EQ(keep(checkpoints, {kNan, 3.0, kInfinity, -kInfinity, "text", 3.0, kNan}), "16");
  }
}

TEST(CheckpointIndex, ACheckpointCountsOnceAllItsPartsAreThere) {
  CheckpointIndex checkpoints({});
  EXPECT_FALSE(checkpoints.add({.name = "a", .files = {{"one", {}}}}, 2));
  EXPECT_EQ(checkpoints.latest(), std::nullopt);
  EXPECT_EQ(checkpoints.add({.name = "a", .files = {{"two", {}}}}, 2).value().files.size(), 2);
  EXPECT_EQ(checkpoints.latest(), "a");
}

TEST(CheckpointIndex, LaterNamesSortLaterAndOtherNamesAreNotOurs) {
  EXPECT_LT(checkpoint_name(9, 9), checkpoint_name(9, 10));
  EXPECT_LT(checkpoint_name(9, 90'000'000), checkpoint_name(10, 0));
  EXPECT_EQ(generation_of(checkpoint_name(12, 3)), 12);
  for (const char* name : {"", "best", "12-3", "000012-00000003.copy"}) {
    EXPECT_EQ(generation_of(name), std::nullopt) << name;
  }
}

Metrics every_kind() {
  return {{"whole", int64_t{-3}},   {"real", 0.1 + 0.2},  {"round", 2.0},
          {"infinite", -kInfinity}, {"text", "é\n\"nan"}, {"list", JsonText{"[1,null]"}}};
}

Checkpoint example() {
  Checkpoint checkpoint{.name = "name",
                        .attached = true,
                        .state = {.version = {700, 2},
                                  .rows = int64_t{1} << 40,
                                  .reports = 4,
                                  .seed = ~uint64_t{0},
                                  .logged = {{"loss", {kInfinity, 64}}},
                                  .scope = 3,
                                  .loops = {{5, true}, {1, false}}},
                        .metrics = every_kind(),
                        .files = {{"deep/state.pt", {12, "sum"}}}};
  checkpoint.state.loaders["train"] = {
      {.epoch = 6, .position = 64, .global_batch_size = 32, .rows = 100, .fingerprint = "f"},
      {{3, {1, 2, true}}}};
  return checkpoint;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Checkpoint, AManifestComesBackAsItWas) {
  const Checkpoint written = example();
  const Checkpoint read = Checkpoint::from_json("name", written.to_json());
  EXPECT_TRUE(read.attached);
  EXPECT_TRUE(read.state == written.state);
  EXPECT_TRUE(read.metrics == written.metrics);
  EXPECT_TRUE(read.files == written.files);
}

TEST(Checkpoint, NanAndBytesThatAreNoTextDoNotSpoilAManifest) {
  const Checkpoint written{.metrics = {{"loss", kNan}, {"\xff", "\xfe"}}};
  const Checkpoint read = Checkpoint::from_json("name", written.to_json());
  EXPECT_TRUE(std::isnan(std::get<double>(read.metrics.at("loss"))));
}

TEST(Checkpoint, AManifestThatIsCutOrChangedIsDamaged) {
  const std::string text = example().to_json();
  for (size_t size = 0; size + 1 < text.size(); size += 7) {
    EXPECT_THROW(Checkpoint::from_json("name", text.substr(0, size)), DataError) << size;
  }
  EXPECT_THROW(Checkpoint::from_json("name", replaced(text, ": 700", ": 701")), DataError);
  EXPECT_THROW(Checkpoint::from_json("name", "[]"), DataError);
}

TEST(Checkpoint, AManifestCannotNameAFileOutsideItsFolder) {
  for (const char* file : {"", "/outside", "../outside", "in/../../outside"}) {
    const Checkpoint checkpoint{.files = {{file, {}}}};
    EXPECT_THROW(Checkpoint::from_json("name", checkpoint.to_json()), DataError) << file;
  }
}

TEST(Checkpoint, ALaterFormatIsRefusedAndNotTakenForDamage) {
  const std::string text = replaced(Checkpoint{}.to_json(), "\"version\": 1", "\"version\": 3");
  EXPECT_THROW(Checkpoint::from_json("name", text), StateError);
}

class JournalTest : public testing::Test {
 protected:
  /// As one driver would, with a flush after each.
  void write(const std::vector<Journal::Entry>& entries) const {
    Journal journal(folder);
    journal.open();
    for (const Journal::Entry& entry : entries) {
      journal.add(entry);
      journal.flush();
    }
  }

  [[nodiscard]] Journal::Past past() const { return Journal(folder).open(); }

  [[nodiscard]] std::string events() const {
    std::string all;
    for (const Journal::Entry& entry : past().entries) all += entry.event;
    return all;
  }

  TemporaryFolder temporary;
  RunFolder folder{temporary.path(), {}, storage::Durability::kCached};
};

TEST_F(JournalTest, AnEntryComesBackWhateverItsMetricsAreCalled) {
  Metrics metrics = every_kind();
  for (const char* name : {"event", "time", "version", "index"}) metrics[name] = int64_t{9};
  write({{"report", {{"index", int64_t{2}}}, metrics}});
  const Journal::Entry entry = past().entries.at(0);
  EXPECT_EQ(entry.event, "report");
  EXPECT_EQ(std::get<int64_t>(entry.fields.at("index")), 2);
  EXPECT_TRUE(entry.metrics == metrics);
}

TEST_F(JournalTest, EntriesKeepTheirOrderAcrossFilesAndDrivers) {
  write({{"a"}, {"b", {{"long", std::string(300'000, 'x')}}}, {"c"}});
  write({{"d"}, {"e"}});
  EXPECT_EQ(folder.list("journal").size(), 3);
  EXPECT_EQ(events(), "abcde");
  EXPECT_THAT(past().damage, IsEmpty());
}

TEST_F(JournalTest, ADamagedLineIsPassedOverAndItsFileIsNamed) {
  write({{"a"}, {"b"}, {"c"}});
  const char* const file = "journal/000000.jsonl";
  folder.write(file, replaced(folder.read(file).value(), "\"b\"", "\"b") + "7\n{\"event\":");
  folder.write("journal/notes.txt", "not ours");
  write({{"d"}});
  EXPECT_EQ(events(), "acd");
  EXPECT_THAT(past().damage, ElementsAre(HasSubstr(file)));
}

TEST_F(JournalTest, ALaterFormatIsRefused) {
  folder.write("journal/000000.jsonl", "{\"version\": 2}\n");
  EXPECT_THROW(Journal(folder).open(), StateError);
}

}  // namespace

}  // namespace headrace::train
