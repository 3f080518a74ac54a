#pragma once

// All of libnn. Each header also stands alone.

#include <nd/nn/activations.h>
#include <nd/nn/conv.h>
#include <nd/nn/data.h>
#include <nd/nn/functions.h>
#include <nd/nn/init.h>
#include <nd/nn/layers.h>
#include <nd/nn/losses.h>
#include <nd/nn/metrics.h>
#include <nd/nn/module.h>
#include <nd/nn/pool.h>
#include <nd/nn/record.h>
#include <nd/nn/scalers.h>
#include <nd/nn/sequences.h>
#include <nd/nn/variable.h>
