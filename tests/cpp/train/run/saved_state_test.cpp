#include "train/checkpoint/saved_state.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/random.h"
#include "headrace/error.h"
#include "train/checkpoint/state_archive.h"

namespace headrace::train {
namespace {

using testing::ElementsAre;

/// A buffer whose bytes all have one value, which is also its digest.
StateBuffer filled(const std::string& name, int64_t size, uint8_t value, bool frozen = false) {
  return {{name, size, value, frozen}, [value](int64_t /*offset*/, std::span<std::byte> out) {
            std::ranges::fill(out, std::byte{value});
          }};
}

SharedState saved_copy(const std::vector<StateBuffer>& buffers) {
  StateDraft draft(infos_of(buffers), nullptr);
  draft.allocate();
  return std::move(draft).copy_from(buffers);
}

SavedBuffer archive_of(const std::vector<StateBuffer>& buffers) {
  struct InMemory : storage::FileWriter {
    void write(std::span<const std::byte> more) override {
      bytes.insert(bytes.end(), more.begin(), more.end());
    }
    void commit() override {}
    std::vector<std::byte> bytes;
  } file;
  CheckedWriter writer(file);
  write_state(buffers, writer);
  SavedBuffer archive;
  archive.info.size = writer.finish().size;
  archive.data = allocate_state_memory(archive.info.size);
  std::ranges::copy(file.bytes, archive.data.get());
  return archive;
}

TEST(StateDraftTest, TakesEachUnchangedBufferOnceWhateverItsName) {
  const SharedState earlier = saved_copy({filled("a", 10, 1), filled("b", 20, 2)});
  const std::vector now = {filled("a", 10, 3), filled("c", 20, 2), filled("d", 20, 2)};
  const StateDraft draft(infos_of(now), earlier.get());
  EXPECT_THAT(draft.missing(), ElementsAre(0, 2));
  EXPECT_EQ(draft.missing_bytes(), 30);
  EXPECT_EQ(draft.state.buffers[1].data, earlier->buffers[1].data);
}

TEST(StateDraftTest, OverwritesOnlyMemoryThatNobodyElseHolds) {
  std::vector<SavedBuffer> spare = saved_copy({filled("a", 10, 1), filled("b", 20, 2)})->buffers;
  const std::byte* const free = spare[0].data.get();
  const SavedBuffer held = spare[1];
  const std::vector now = {filled("a", 10, 3), filled("b", 20, 4)};
  StateDraft draft(infos_of(now), nullptr);
  draft.allocate(std::move(spare));
  const SharedState state = std::move(draft).copy_from(now);
  EXPECT_EQ(state->buffers[0].data.get(), free);
  EXPECT_EQ(state->buffers[1].bytes().back(), std::byte{4});
  EXPECT_EQ(held.bytes().back(), std::byte{2});
}

TEST(StateArchiveTest, GivesBackAlignedRecordsThatOutliveEachOther) {
  constexpr int64_t kLong = RunFolder::kPieceBytes + 5;
  std::vector<SavedBuffer> records =
      split_archive(archive_of({filled("data/0", 9001, 1), filled("frozen", 7, 2, /*frozen=*/true),
                                filled("data/1", kLong, 3), filled("empty", 0, 4)}));
  ASSERT_EQ(records.size(), 3);
  EXPECT_EQ(records[1].info.name, "data/1");
  EXPECT_EQ(records[2].info.size, 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(records[1].data.get()) % 64, 0);
  EXPECT_EQ(std::ranges::count(records[1].bytes(), std::byte{3}), kLong);
  records.resize(1);
  EXPECT_EQ(std::ranges::count(records[0].bytes(), std::byte{1}), 9001);
}

TEST(StateArchiveTest, ADamagedArchiveIsRefusedOrStaysWithinItsFile) {
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const SavedBuffer file = archive_of({filled("a", 3, 1), filled("b", 5, 2)});
    file.bytes()[random.below(file.info.size)] = static_cast<std::byte>(random.bits());
    try {
      for (const SavedBuffer& record : split_archive(file)) {
        EXPECT_GE(record.data.get(), file.data.get());
        EXPECT_LE(record.data.get() + record.info.size, file.data.get() + file.info.size);
      }
    } catch (const DataError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace headrace::train
