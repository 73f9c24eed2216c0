#pragma once

#include "headrace/adapter/fork_server.h"  // IWYU pragma: export
