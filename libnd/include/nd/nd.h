#pragma once

// All of libnd. Each header also stands alone.

#include <nd/blas.h>
#include <nd/core/array_map.h>
#include <nd/core/ndarray.h>
#include <nd/core/settings.h>
#include <nd/derivatives.h>
#include <nd/interop/span.h>
#include <nd/io.h>
#include <nd/linalg.h>
#include <nd/ops/access.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/distance.h>
#include <nd/ops/fuse.h>
#include <nd/ops/index.h>
#include <nd/ops/limits.h>
#include <nd/ops/map.h>
#include <nd/ops/math.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/scan.h>
#include <nd/ops/shape.h>
#include <nd/ops/sort.h>
#include <nd/ops/statistics.h>
#include <nd/parameters.h>
#include <nd/print.h>
#include <nd/random.h>
#include <nd/runtime/memory.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>
