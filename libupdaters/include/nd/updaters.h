#pragma once

// All of libupdaters. Each header also stands alone.

#include <nd/updaters/builtin.h>
#include <nd/updaters/plugin.h>
#include <nd/updaters/schedule.h>
#include <nd/updaters/updater.h>
