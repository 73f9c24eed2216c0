#pragma once

#include "headrace/byte_size.h"
#include "headrace/cache.h"
#include "headrace/dataset.h"
#include "headrace/error.h"
#include "headrace/fit.h"
#include "headrace/inspect.h"
#include "headrace/interrupt.h"
#include "headrace/loader.h"
#include "headrace/nested.h"
#include "headrace/preview.h"
#include "headrace/report.h"
#include "headrace/warning.h"
