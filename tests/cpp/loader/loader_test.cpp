#include "headrace/loader.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "headrace/error.h"
#include "headrace/generate.h"
#include "temporary_folder.h"

namespace headrace::loader {
namespace {

constexpr int64_t kRows = 3001;

class LoaderTest : public testing::Test {
 protected:
  LoaderTest()
      : table_(read_parquet(
                   generate_table(folder_.path(),
                                  {.num_rows = kRows, .num_files = 3, .max_row_group_skew = 0.5}))
                   .select({"key", "labels"})) {}

  /// The keys of a batch, which are the table's row numbers and so must equal the ids.
  static std::vector<int64_t> keys_of(const Batch& batch) {
    const auto keys = batch["key"].values.as<int64_t>();
    EXPECT_TRUE(std::ranges::equal(keys, batch.ids.as<int64_t>()));
    return {keys.begin(), keys.end()};
  }

  TemporaryFolder folder_;
  Dataset table_;
};

TEST_F(LoaderTest, FilteredPartsAreJoinedAndSurviveSerialising) {
  const Dataset low = table_.filter({{{"key", "<", {int64_t{3}}}}});
  const Dataset round = table_.filter_rows(
      [](const Batch& row) { return row["key"].values.as<int64_t>()[0] % 1000 == 0; });
  const Dataset both =
      Dataset::deserialize(concat({low, round}).rename({{"key", "id"}}).serialize());
  const std::vector<int64_t> expected = {0, 1, 2, 0, 1000, 2000, 3000};
  EXPECT_TRUE(std::ranges::equal(both.slice(0, both.size())["id"].values.as<int64_t>(), expected));
  Loader loader(both, {.batch_size = 2, .shuffle = Shuffle::kGlobal});
  int64_t rows = 0;
  for (const Batch& batch : loader) {
    for (int64_t row = 0; row < batch.rows; ++row, ++rows)
      EXPECT_EQ(batch["id"].values.as<int64_t>()[row], expected.at(batch.ids.as<int64_t>()[row]));
  }
  EXPECT_EQ(rows, 7);
}

TEST_F(LoaderTest, AMixGivesTheSameRowsFromStoresAndFromScattersAlongARamp) {
  const Dataset mixed = mix({"all", "few"}, {table_, table_.limit(70)},
                            {.weights = {{0, {"all", "few"}, {3, 1}}}, .rows = 2000});
  const auto two_epochs = [&](std::optional<int64_t> buckets) {
    Loader loader(mixed, {.ramp = {{0, 7}, {100, 64}, {2500, 301}},
                          .shuffle = Shuffle::kGlobal,
                          .threads = 3,
                          .buckets = buckets});
    std::array<std::vector<int64_t>, 2> by_source;
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const Batch& batch : loader) {
        const std::vector<int64_t> keys = keys_of(batch);
        for (size_t row = 0; row < keys.size(); ++row)
          by_source.at(batch.sources.as<int32_t>()[row]).push_back(keys[row]);
      }
    }
    return by_source;
  };
  const auto stored = two_epochs(std::nullopt);
  EXPECT_EQ(stored, two_epochs(4));
  EXPECT_EQ(std::set(stored[0].begin(), stored[0].end()).size(), 3000);
  EXPECT_EQ(stored[1].size(), 1000);
}

TEST_F(LoaderTest, AMappedFunctionMakesNewColumnsAndItsDataErrorsAreBadRows) {
  const RowFunction halve = [](const Batch& row, uint64_t /*seed*/, std::span<Column> out) {
    const int64_t key = row["key"].values.as<int64_t>()[0];
    if (key % 1000 == 7) throw DataError("unlucky");
    out[0].values.as<double>()[0] = static_cast<double>(key) / 2;
    out[1].cells = {std::as_bytes(std::span("abc", key % 4))};
  };
  const Dataset mapped = table_.map(
      halve, {.schema = {{.name = "half", .dtype = DType::kFloat64}, {"text", Kind::kString}}});
  Loader loader(mapped,
                {.batch_size = 64, .shuffle = Shuffle::kGlobal, .on_error = OnError::kSkip});
  for (const Batch& batch : loader) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      const int64_t id = batch.ids.as<int64_t>()[row];
      ASSERT_EQ(2 * batch["half"].values.as<double>()[row], id);
      ASSERT_EQ(std::ssize(batch["text"].cells[row]), id % 4);
    }
  }
  EXPECT_EQ(loader.stats().skipped_ids, (std::vector<int64_t>{7, 1007, 2007}));
  EXPECT_EQ(loader.stats().rows, kRows - 3);
  EXPECT_THROW(std::ignore = mapped.serialize(), ArgumentError);
}

TEST_F(LoaderTest, ARangeForLoopGivesOneEpochWithEveryRowOnce) {
  std::vector<int64_t> all(kRows);
  std::iota(all.begin(), all.end(), 0);
  for (const Shuffle shuffle :
       {Shuffle::kNone, Shuffle::kBlocks, Shuffle::kWindow, Shuffle::kGlobal}) {
    Loader loader(table_, {.batch_size = 64, .shuffle = shuffle, .threads = 3});
    for (int epoch = 0; epoch < 2; ++epoch) {
      EXPECT_EQ(loader.state().epoch, epoch);
      std::vector<int64_t> keys;
      for (const Batch& batch : loader) std::ranges::copy(keys_of(batch), std::back_inserter(keys));
      std::ranges::sort(keys);
      EXPECT_EQ(keys, all) << name_of(shuffle);
    }
  }
}

TEST_F(LoaderTest, ACursorAndAPlanCarryTheStreamToAnotherLoader) {
  const LoaderOptions options{.global_batch_size = 100, .shuffle = Shuffle::kGlobal, .seed = 4};
  Loader first(table_, options);
  Loader::Pass pass = first.pass();
  pass.next();
  Loader second(Dataset::deserialize(table_.serialize()), options);
  second.restore(Cursor::from_json(first.state().to_json()));
  int64_t steps = 0;
  for (const Batch& batch : second) {
    EXPECT_EQ(keys_of(batch), keys_of(pass.next().value()));
    ++steps;
  }
  EXPECT_EQ(steps, first.size() - 1);
  EXPECT_EQ(second.state(), first.state());
}

TEST_F(LoaderTest, ClosingFromAnotherThreadEndsALoopThatIsRunning) {
  Loader loader(table_, {.batch_size = 8, .shuffle = Shuffle::kWindow});
  const std::jthread closer([&] {
    while (loader.stats().batches < 10) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    loader.close();
  });
  const auto run_for_ever = [&] {
    while (true) {
      for (const Batch& batch : loader) keys_of(batch);
    }
  };
  EXPECT_THROW(run_for_ever(), StateError);
}

}  // namespace

}  // namespace headrace::loader
