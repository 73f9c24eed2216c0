#pragma once

#include "headrace/adapter/worker.h"  // IWYU pragma: export
