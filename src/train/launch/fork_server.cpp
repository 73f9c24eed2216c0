#include "headrace/adapter/fork_server.h"

#include "storage/process/fork_loop.h"
#include "train/launch/huge_pages.h"

namespace headrace {
namespace {

/// After this many workers have finished, a search is probably running. Moving to huge pages takes
/// 0.2 s, which the faster forks then repay.
constexpr int64_t kManyFinished = 8;

static_assert(ForkServer::kDescriptor == storage::kForkRequestSocket);

}  // namespace

std::optional<int> ForkServer::serve(const std::function<int64_t()>& fork) {
  int64_t finished = 0;
  const std::optional<storage::Forked> worker = storage::serve_forks(fork, [&](int status) {
    if (status == 0 && ++finished == kManyFinished) train::gather_into_huge_pages();
  });
  return worker ? std::optional(worker->descriptor) : std::nullopt;
}

}  // namespace headrace
