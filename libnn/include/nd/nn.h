#pragma once

// All of libnn. Each header also stands alone.

#include <nd/nn/activations.h>
#include <nd/nn/data.h>
#include <nd/nn/init.h>
#include <nd/nn/losses.h>
#include <nd/nn/metrics.h>
#include <nd/nn/scalers.h>
