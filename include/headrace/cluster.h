#pragma once

#include "headrace/adapter/cluster.h"  // IWYU pragma: export
