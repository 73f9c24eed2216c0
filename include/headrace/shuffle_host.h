#pragma once

#include "headrace/adapter/shuffle_host.h"  // IWYU pragma: export
