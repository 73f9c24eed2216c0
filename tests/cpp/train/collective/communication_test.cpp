#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <deque>
#include <thread>

#include "core/ipc/wire.h"
#include "core/random.h"
#include "train/collective/shared_memory_group.h"
#include "train/ipc/channel.h"
#include "train/ipc/messages.h"

namespace headrace::train {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr size_t kSlotBytes = size_t{512} << 10;

std::string noise(size_t size, uint64_t key) {
  Random random(key);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random.bits());
  return bytes;
}

using RankBody = std::function<void(SharedMemoryGroup&, int64_t rank)>;

void on_each_rank(int64_t world_size, const RankBody& body) {
  std::deque<SharedMemoryGroup> groups;
  groups.emplace_back(0, world_size, std::nullopt, [] {});
  for (int64_t rank = 1; rank < world_size; ++rank) {
    groups.emplace_back(rank, world_size, groups[0].address(), [] {});
  }
  std::vector<std::jthread> threads(world_size);
  for (int64_t rank = 0; rank < world_size; ++rank) {
    threads[rank] = std::jthread([&, rank] { body(groups[rank], rank); });
  }
}

/// Of many magnitudes, so that the order of a sum shows in its bits.
template <typename T>
std::vector<T> terms(size_t count, int64_t rank) {
  Random random(make_key(count, rank));
  std::vector<T> values(count);
  for (T& value : values) {
    const double scale = 1 << random.below(20);
    value = static_cast<T>(random.uniform(-1, 1) / scale);
  }
  return values;
}

template <typename T>
void expect_plain_sum(SharedMemoryGroup& group, int64_t rank, int64_t world_size, size_t count) {
  std::vector<T> expected = terms<T>(count, 0);
  for (int64_t other = 1; other < world_size; ++other) {
    const std::vector<T> theirs = terms<T>(count, other);
    for (size_t i = 0; i < count; ++i) expected[i] += theirs[i];
  }
  std::vector<T> values = terms<T>(count, rank);
  group.all_reduce(values);
  EXPECT_TRUE(values == expected) << count << " values on rank " << rank << " of " << world_size;
}

TEST(SharedMemoryGroup, AllReduceEqualsAPlainLoopInRankOrderBitForBit) {
  for (const int64_t world_size : {1, 2, 3, 5}) {
    on_each_rank(world_size, [&](SharedMemoryGroup& group, int64_t rank) {
      for (const size_t count : std::vector<size_t>{0, 1, 2, 1001, kSlotBytes / 4, 262'147, 7}) {
        expect_plain_sum<float>(group, rank, world_size, count);
        expect_plain_sum<double>(group, rank, world_size, count);
      }
    });
  }
}

TEST(SharedMemoryGroup, AllGathersPartsOfUnequalSizes) {
  const size_t room = kSlotBytes - sizeof(size_t);
  const std::vector<size_t> sizes = {0, 0, 0, 1, room, 9, room + 1, (3 * room) + 5};
  on_each_rank(3, [&](SharedMemoryGroup& group, int64_t rank) {
    for (size_t round = 0; round < sizes.size(); ++round) {
      const auto part = [&](int64_t of) { return noise(sizes[(round + of) % sizes.size()], of); };
      std::vector<std::string> expected = {part(0), part(1), part(2)};
      expected[rank].clear();
      EXPECT_TRUE(group.all_gather(part(rank)) == expected) << "round " << round;
    }
  });
}

TEST(SharedMemoryGroup, OneThreadMayAllGatherWhileAnotherAllReduces) {
  on_each_rank(2, [](SharedMemoryGroup& group, int64_t rank) {
    const std::jthread all_reduces([&] {
      for (size_t count = 0; count < 100; ++count) expect_plain_sum<float>(group, rank, 2, count);
    });
    for (int64_t round = 0; round < 100; ++round) {
      EXPECT_EQ(group.all_gather(noise(50, round + rank))[1 - rank], noise(50, round + 1 - rank));
    }
  });
}

TEST(SharedMemoryGroup, AWaitThatIsGivenUpLeavesTheValuesAlone) {
  int checks = 0;
  SharedMemoryGroup first(0, 2, std::nullopt, [&] {
    if (++checks >= 3) throw StateError("given up");
  });
  std::vector<float> values = {1, 2, 3};
  EXPECT_THROW(first.all_reduce(values), StateError);
  EXPECT_EQ(checks, 3);

  // A late rank gets through the first half of the all-reduce, and is then left waiting too.
  SharedMemoryGroup late(1, 2, first.address(), [] { throw StateError("given up"); });
  std::vector<float> others = {4, 5, 6};
  EXPECT_THROW(late.all_reduce(others), StateError);
  EXPECT_THAT(values, ElementsAre(1, 2, 3));
  EXPECT_THAT(others, ElementsAre(4, 5, 6));
}

TEST(SharedMemoryGroup, AnOldAddressDoesNotLeadToALaterGroup) {
  const std::string old = SharedMemoryGroup(0, 2, std::nullopt, [] {}).address();
  const SharedMemoryGroup later(0, 2, std::nullopt, [] {});
  EXPECT_THROW(SharedMemoryGroup(1, 2, old, [] {}), IoError);
}

message::Enter nested_message() {
  Checkpoint checkpoint{.name = std::string("a\0b", 3),
                        .state = {.version = {7, 2}, .loops = {{3, true}}},
                        .metrics = {{"n", int64_t{-1}}, {"x", 0.5}, {"list", JsonText{"[1]"}}},
                        .files = {{"state.pt", {12, "sum"}}}};
  checkpoint.state.loaders["train"] = {{.position = 64, .fingerprint = "f"}, {{1, {0, 2, true}}}};
  return {5, 1, 3, 2, {checkpoint, {}}};
}

TEST(Wire, NestedValuesComeBackAsTheyWere) {
  const message::Enter sent = nested_message();
  const auto got = std::get<message::Enter>(
      wire::decode<message::ToWorker>(wire::encode(message::ToWorker(sent))));
  EXPECT_THAT((std::vector{got.generation, got.rank, got.world_size, got.threads}),
              ElementsAre(5, 1, 3, 2));
  ASSERT_EQ(got.checkpoints.size(), 2);
  const Checkpoint& first = sent.checkpoints[0];
  EXPECT_EQ(got.checkpoints[0].name, first.name);
  EXPECT_TRUE(got.checkpoints[0].state == first.state);
  EXPECT_TRUE(got.checkpoints[0].metrics == first.metrics);
  EXPECT_TRUE(got.checkpoints[0].files == first.files);
}

TEST(Wire, NothingIsToldApartFromAnEmptyValue) {
  using Value = std::optional<std::string>;
  for (const Value& value : {Value(), Value("")}) {
    EXPECT_EQ(wire::decode<Value>(wire::encode(value)), value);
  }
  const std::string abort = wire::encode(message::ToWorker(message::Abort{}));
  EXPECT_TRUE(std::holds_alternative<message::Abort>(wire::decode<message::ToWorker>(abort)));
}

TEST(Wire, AMessageThatIsCutShortOrUnknownIsAnError) {
  const std::string bytes = wire::encode(message::ToWorker(nested_message()));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(wire::decode<message::ToWorker>(bytes.substr(0, size)), Error) << size;
  }
  const std::string unknown = wire::encode(std::variant_size_v<message::ToWorker>);
  EXPECT_THROW(wire::decode<message::ToWorker>(unknown), Error);
}

TEST(Channel, MessagesArriveWholeAndInOrderWithoutASendThatWaits) {
  auto [near, far] = socket_pair(SOCK_STREAM);
  Channel sender(std::move(near));
  Channel receiver(std::move(far));
  EXPECT_THAT(receiver.receive(), IsEmpty());
  const std::vector<std::string> sent = {"first", "", noise(size_t{8} << 20, 1), "last"};
  for (const std::string& message : sent) sender.send(message);
  EXPECT_TRUE(sender.has_unsent());
  std::vector<std::string> got = receiver.receive();
  EXPECT_EQ(got.size(), 2);
  while (sender.has_unsent()) {
    sender.flush();
    for (std::string& message : receiver.receive()) got.push_back(std::move(message));
  }
  EXPECT_TRUE(got == sent);
  EXPECT_FALSE(receiver.closed());
}

TEST(Channel, APeerThatDiesLeavesItsWholeMessagesAndTakesNoMore) {
  auto [near, far] = socket_pair(SOCK_STREAM);
  Channel survivor(std::move(near));
  {
    Channel peer(std::move(far));
    survivor.send("never read");
    peer.send("last words");
    peer.send(std::string(size_t{8} << 20, 'x'));
  }
  survivor.send("too late");
  EXPECT_FALSE(survivor.has_unsent());
  EXPECT_THAT(survivor.receive(), ElementsAre("last words"));
  EXPECT_TRUE(survivor.closed());
}

}  // namespace

}  // namespace headrace::train
