#include "train/shards/neighbours.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace headrace::train {

std::vector<int64_t> neighbours_of(std::span<const int64_t> hosts) {
  const int64_t ranks = std::ssize(hosts);
  std::map<int64_t, int64_t> sizes;
  for (const int64_t host : hosts) ++sizes[host];
  std::vector<int64_t> ring(ranks);
  std::iota(ring.begin(), ring.end(), 0);
  std::ranges::stable_sort(
      ring, {}, [&](int64_t rank) { return std::pair(-sizes[hosts[rank]], hosts[rank]); });

  // The largest host comes first, and a step of its size leads off any host.
  const int64_t largest = sizes[hosts[ring[0]]];
  const int64_t others = ranks - largest;
  std::vector<int64_t> neighbours(ranks);
  for (int64_t place = 0; place < ranks; ++place) {
    int64_t next = (place + (others == 0 ? 1 : largest)) % ranks;
    if (others > 0 && place < largest) next = largest + (place % others);
    neighbours[ring[place]] = ring[next];
  }
  return neighbours;
}

int64_t fewest_that_fit(int64_t workers, double load) {
  return static_cast<int64_t>(std::ceil(static_cast<double>(workers) * std::clamp(load, 0.0, 1.0)));
}

}  // namespace headrace::train
