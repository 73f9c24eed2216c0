#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "core/ipc/socket_messages.h"
#include "headrace/adapter/shuffle_host.h"
#include "headrace/error.h"
#include "headrace/generate.h"
#include "headrace/loader.h"
#include "temporary_folder.h"

namespace headrace::loader {
namespace {

using Steps = std::vector<std::vector<int64_t>>;

/// Stands for the agents of a cluster. It serves one request at a time, on a socket in `folder`.
class LocalAgents {
 public:
  LocalAgents(const std::string& folder, const std::vector<std::string>& names)
      : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    for (const std::string& name : names) hosts_.try_emplace(name, name);
    const std::string path = folder + "/agent";
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    if (listener_ < 0 ||
        bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_, SOMAXCONN) != 0) {
      throw IoError("cannot listen at " + path);
    }
    setenv(kAgentSocketVariable, path.c_str(), 1);
    thread_ = std::thread([this] {
      for (int peer = 0; (peer = accept(listener_, nullptr, nullptr)) >= 0; close(peer))
        answer(peer);
    });
  }
  LocalAgents(const LocalAgents&) = delete;
  LocalAgents& operator=(const LocalAgents&) = delete;
  ~LocalAgents() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
    unsetenv(kAgentSocketVariable);
  }

 private:
  void answer(int peer) {
    const auto names = receive_message(peer, pool_);
    const auto request = receive_message(peer, pool_);
    if (!names || !request) return;
    std::istringstream lines{std::string(text_of(names->content.as<const std::byte>()))};
    for (std::string name; std::getline(lines, name);) {
      const auto [head, body] =
          hosts_.at(name).answer(text_of(request->content.as<const std::byte>()));
      send_message(peer, MessageStatus::kDone, cell_of(head));
      send_message(peer, MessageStatus::kDone, body.as<const std::byte>());
    }
  }

  int listener_;
  BufferPool pool_{0};
  std::map<std::string, ShuffleHost> hosts_;
  std::thread thread_;
};

class RanksPerSliceTest : public testing::Test {
 protected:
  RanksPerSliceTest()
      : table_(read_parquet(generate_table(folder_.path(), {.num_rows = 1001, .num_files = 6}))
                   .select({"key"})) {}

  /// The keys in each step of one pass.
  static Steps steps_of(Loader& loader) {
    Steps steps;
    for (const Batch& batch : loader) {
      const auto keys = batch["key"].values.as<int64_t>();
      steps.emplace_back(keys.begin(), keys.end());
    }
    return steps;
  }

  [[nodiscard]] Loader plain(int64_t rank, int64_t world_size) const {
    return {table_,
            {.global_batch_size = 50,
             .shuffle = Shuffle::kGlobal,
             .rank = rank,
             .world_size = world_size}};
  }

  TemporaryFolder folder_;
  Dataset table_;
};

TEST_F(RanksPerSliceTest, ANewValueHoldsFromTheNextBatchOn) {
  Loader loader(table_, {.global_batch_size = 50, .shuffle = Shuffle::kGlobal});
  loader.move_to_rank(5, 8, 1);
  int64_t epoch = 0;
  for (const int64_t ranks : {4, 1, 8, 2}) {
    loader.set_ranks_per_slice(ranks);
    Loader expected = plain(5 / ranks, 8 / ranks);
    expected.set_epoch(epoch++);
    EXPECT_EQ(steps_of(loader), steps_of(expected));
    EXPECT_EQ(loader.ranks_per_slice(), ranks);
    EXPECT_EQ(loader.rank(), 5);
    EXPECT_EQ(loader.world_size(), 8);
  }
  EXPECT_THROW(loader.set_ranks_per_slice(0), ArgumentError);
}

TEST_F(RanksPerSliceTest, OnlyABatchNeedsAWorldSizeThatItDivides) {
  Loader loader(table_, {.batch_size = 25, .shuffle = Shuffle::kGlobal, .ranks_per_slice = 4});
  for (const int64_t world_size : {1, 6}) {
    loader.move_to_rank(0, world_size, 1);
    EXPECT_THAT([&] { loader.pass().next(); },
                testing::ThrowsMessage<ArgumentError>(testing::HasSubstr("ranks_per_slice=4")));
  }
  loader.move_to_rank(6, 8, 1);
  Loader expected = plain(1, 2);
  EXPECT_EQ(steps_of(loader), steps_of(expected));
}

TEST_F(RanksPerSliceTest, ALoaderWithAWorldSizeOfOneKeepsAllRows) {
  Loader loader = plain(0, 1);
  loader.set_ranks_per_slice(4);
  loader.move_to_rank(6, 8, 1);
  Loader expected = plain(0, 1);
  EXPECT_EQ(steps_of(loader), steps_of(expected));
}

TEST_F(RanksPerSliceTest, ARankThatLagsGetsItsSliceOfAClusterShuffle) {
  // The second slice has a rank on each host.
  const ShuffleHosts hosts{.job = "job", .agents = {"a", "b"}, .ranks = {3, 3}};
  const LocalAgents agents(folder_.path(), hosts.agents);
  std::vector<Loader> loaders;
  for (int64_t rank = 0; rank < 6; ++rank) {
    Loader& loader = loaders.emplace_back(table_, LoaderOptions{.global_batch_size = 50,
                                                                .shuffle = Shuffle::kGlobal,
                                                                .prefetch = 1,
                                                                .scratch = folder_.path(),
                                                                .buckets = 9,
                                                                .epochs = 2,
                                                                .hosts = hosts,
                                                                .ranks_per_slice = 2});
    loader.move_to_rank(rank, 6, 1);
    ASSERT_TRUE(loader.pass().next());
    loader.restore(loader.next_start());
  }
  // Each rank goes through both epochs before the next one goes on.
  int64_t rows_read = 0;
  for (Loader& loader : loaders) {
    Loader expected = plain(loader.rank() / 2, 3);
    for (int epoch = 0; epoch < 2; ++epoch) EXPECT_EQ(steps_of(loader), steps_of(expected));
    EXPECT_EQ(loader.stats().strategy, "cluster scatter");
  }
  for (const Loader& loader : loaders) rows_read += loader.stats().rows_read;
  // No epoch was freed while a rank still needed it, so none was scattered twice.
  EXPECT_LE(rows_read, 2 * table_.size());
}

}  // namespace
}  // namespace headrace::loader
