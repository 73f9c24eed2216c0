#pragma once

#include "headrace/adapter/program.h"  // IWYU pragma: export
