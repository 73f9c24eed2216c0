#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace {

// The orders that read each lane from start to end: "window", "blocks" and "none".

/// The least memory in which a rank can stream.
int64_t least_stream_bytes(const Feed& feed, const Schedule& schedule, const OrderSpec& order);

std::unique_ptr<Supplier> stream_supplier(Feed feed, const Schedule& schedule,
                                          const OrderSpec& order, const Resources& resources,
                                          Meter& meter);

}  // namespace headrace
