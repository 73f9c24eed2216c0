#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "core/random.h"
#include "dataset/packing/best_fit.h"
#include "headrace/dataset.h"
#include "headrace/error.h"
#include "temporary_folder.h"

namespace headrace {
namespace {

using testing::ElementsAre;

std::string saved_tokens(const TemporaryFolder& folder, const std::vector<uint16_t>& tokens) {
  const std::string path = folder.path() + "/tokens.bin";
  std::ofstream(path).write(reinterpret_cast<const char*>(tokens.data()), 2 * std::ssize(tokens));
  return path;
}

std::vector<int64_t> all_numbers(const Dataset& dataset, const std::string& column) {
  const Batch batch = dataset.slice(0, dataset.size());
  const auto numbers = batch[column].values.as<const int64_t>();
  return {numbers.begin(), numbers.end()};
}

TEST(ReadTokens, CutsRowsThatOverlapAndCountsTheTail) {
  const TemporaryFolder folder;
  const std::string path = saved_tokens(folder, {2, 3, 4, 5, 65535, 7});
  const Dataset rows = read_tokens({path}, {.dtype = DType::kUInt16, .length = 3, .overlap = 1});
  EXPECT_THAT(all_numbers(rows, "input_ids"), ElementsAre(2, 3, 4, 4, 5, 65535));
  EXPECT_EQ(rows.packing().value_or(TokenCounts{}).dropped_tokens, 1);
  EXPECT_THROW(read_tokens({path}, {.length = 3}), ArgumentError);
}

TEST(Pack, FitsTheDocumentsOfATokenFileAfterItIsSerialized) {
  const TemporaryFolder folder;
  const Dataset documents = read_tokens({saved_tokens(folder, {2, 3, 1, 4, 5, 1, 1})},
                                        {.dtype = DType::kUInt16, .separator = 1});
  const Dataset packs = Dataset::deserialize(
      documents.pack({"input_ids"}, 4, {.method = PackMethod::kBestFit, .pad = 9}).serialize());
  EXPECT_THAT(all_numbers(packs, "input_ids"), ElementsAre(2, 3, 1, 1, 4, 5, 1, 9));
  EXPECT_THAT(all_numbers(packs, "position_ids"), ElementsAre(0, 1, 2, 0, 0, 1, 2, 0));
  EXPECT_THAT(all_numbers(packs, "segment_ids"), ElementsAre(1, 1, 1, 2, 1, 1, 1, 0));
  EXPECT_EQ(packs.packing().value_or(TokenCounts{}).padding, 1);
}

/// Tries every bin for every item. Among equals, the lower index comes first.
std::vector<uint32_t> plain_best_fit(const std::vector<uint32_t>& sizes, uint32_t capacity) {
  std::multimap<uint32_t, uint32_t, std::greater<>> items;
  for (uint32_t item = 0; item < sizes.size(); ++item) items.emplace(sizes[item], item);
  std::map<uint32_t, uint32_t> loads;
  std::vector<uint32_t> bins(sizes.size());
  for (const auto& [size, item] : items) {
    uint32_t fullest = 0;
    bins[item] = item;
    for (const auto& [bin, load] : loads) {
      if (load + size > capacity || load <= fullest) continue;
      fullest = load;
      bins[item] = bin;
    }
    loads[bins[item]] += size;
  }
  return bins;
}

TEST(BestFit, ChoosesTheBinsThatAPlainSearchChooses) {
  Random random(0);
  for (const uint32_t capacity : {1U, 7U, 64U, 2049U, 131072U}) {
    for (const uint32_t largest : {capacity, (capacity / 3) + 1}) {
      std::vector<uint32_t> sizes(700);
      for (uint32_t& size : sizes) size = 1 + static_cast<uint32_t>(random.below(largest));
      EXPECT_EQ(dataset::best_fit_bins(sizes, capacity), plain_best_fit(sizes, capacity));
    }
  }
}

}  // namespace
}  // namespace headrace
