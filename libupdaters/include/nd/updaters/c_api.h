/* The C interface of libupdaters, in both directions: a plugin gives nd new updaters, and any
 * trainer drives nd's updaters on its own memory. It is C99, and no exception crosses it. */
#ifndef ND_UPDATERS_C_API_H
#define ND_UPDATERS_C_API_H

#include <stdint.h>

/** Rises whenever a struct or a signature in this header changes. */
#define ND_ABI_VERSION 1

#ifdef __cplusplus
/** Marks what is exported under its C name. */
#define ND_C_API extern "C" __attribute__((visibility("default")))
#else
#define ND_C_API __attribute__((visibility("default")))
#endif

/** Element types. */
enum { ND_F32 = 1, ND_F64 = 2, ND_F16 = 3, ND_BF16 = 4 };

/* ---- Writing a plugin. A plugin needs this header only, and links to nothing. ---- */

/** A hyper-parameter: its default, and the closed range outside which nd refuses a value. */
typedef struct nd_setting {
  const char* name;
  double value, min, max;
} nd_setting;

/** Some parameters to compute an update for. Each buffer holds `count` adjacent elements. */
typedef struct nd_rule_call {
  int32_t dtype;          /**< ND_F32 or ND_F64. */
  int32_t rank;           /**< With `whole_arrays` the array's, which is row-major; else 1. */
  const int64_t* shape;   /**< `rank` extents. */
  int64_t count;          /**< Their product. */
  void* update;           /**< Holds the gradient. Overwrite it with what nd is to subtract. */
  const void* parameters; /**< Null in an `apply` that was not given them. */
  void* const* state;     /**< `state_blocks` buffers, at first 0. */
  int32_t state_blocks;
  int32_t setting_count;
  const double* settings; /**< In the order of the rule's. */
  double learning_rate;
  int64_t iteration; /**< From 0. */
  int64_t epoch;
} nd_rule_call;

/** An updater's formula. nd copies the strings and the settings. */
typedef struct nd_rule {
  const char* name;
  /** Returns null, or a message that lasts until the thread's next call. Without `whole_arrays`, it
   * is called on pieces of the arrays, from several threads at once. */
  const char* (*update)(const nd_rule_call* call);
  double learning_rate; /**< The default. */
  int32_t state_blocks; /**< Elements of state for each parameter, 0 to 8. */
  int32_t setting_count;
  const nd_setting* settings; /**< Not those that every updater has, such as weight_decay. */
  int32_t whole_arrays;       /**< Not 0 if each call must get one whole array. */
} nd_rule;

/** What a plugin holds. */
typedef struct nd_plugin {
  int32_t abi_version; /**< ND_ABI_VERSION. It comes first in every version. */
  int32_t rule_count;
  const nd_rule* rules;
} nd_plugin;

/** The one function that a plugin exports. */
ND_C_API const nd_plugin* nd_plugin_entry(void);

/** Defines nd_plugin_entry for an array of nd_rule. */
#define ND_PLUGIN(rules)                                                                      \
  ND_C_API const nd_plugin* nd_plugin_entry(void) {                                           \
    static const nd_plugin plugin = {ND_ABI_VERSION, sizeof(rules) / sizeof(nd_rule), rules}; \
    return &plugin;                                                                           \
  }

/* ---- Driving an updater. Each function is the C++ member of the same name. ---- */

/** What the functions below return. After ND_ERROR, see nd_last_error. */
enum { ND_ERROR = -1, ND_OK = 0, ND_SKIPPED = 1 };

/** An updater and its state, from nd_updater_create. */
typedef struct nd_updater nd_updater;

/** An array in the caller's memory. nd keeps nothing of it after the call. */
typedef struct nd_buffer {
  void* data;
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /**< In elements. Null for row-major. */
} nd_buffer;

/** The ND_ABI_VERSION that the library was built with. */
ND_C_API int32_t nd_abi_version(void);
/** The message of the calling thread's last ND_ERROR. It lasts until the next. */
ND_C_API const char* nd_last_error(void);
/** Adds the updaters of the shared library at `path`. */
ND_C_API int nd_load_plugin(const char* path);
/** The name of the registry's `index`-th updater, or null past the last. It lasts for ever. */
ND_C_API const char* nd_updater_name(int64_t index);

/** Makes an updater with its default settings. Pass ND_ABI_VERSION. */
ND_C_API int nd_updater_create(int32_t abi_version, const char* name, nd_updater** updater);
/** Frees an updater. Null is ignored. */
ND_C_API void nd_updater_destroy(nd_updater* updater);

/** Sets a setting, or one of the counts "iteration" and "epoch". */
ND_C_API int nd_updater_set(nd_updater* updater, const char* setting, double value);
/** Reads what nd_updater_set sets. */
ND_C_API int nd_updater_get(const nd_updater* updater, const char* setting, double* value);
/** Gives a setting a built-in schedule, with `count` named arguments. */
ND_C_API int nd_updater_schedule(nd_updater* updater, const char* setting, const char* schedule,
                                 const char* const* names, const double* values, int64_t count,
                                 int by_epoch);

/** The elements of state that `count` parameters of `dtype` need. */
ND_C_API int nd_updater_state_size(const nd_updater* updater, int64_t count, int32_t dtype,
                                   int64_t* size);
/** Keeps the state in the caller's memory, which must outlive the updater. That memory and the
 * iteration are a checkpoint. It is ND_F64 for ND_F64 parameters, and otherwise ND_F32. */
ND_C_API int nd_updater_set_state_view(nd_updater* updater, const nd_buffer* state);

/** Steps `count` arrays. Returns ND_SKIPPED if the setting skip_nonfinite skipped the step. */
ND_C_API int nd_updater_step(nd_updater* updater, const nd_buffer* parameters,
                             const nd_buffer* gradients, int64_t count);
/** Steps the rows of `table` that the `count` indices name, with a row of `rows` for each. */
ND_C_API int nd_updater_step_rows(nd_updater* updater, const nd_buffer* table,
                                  const int64_t* indices, int64_t count, const nd_buffer* rows);
/** Overwrites `gradient` with the update. `parameters` may be null if there is no decay. */
ND_C_API int nd_updater_apply(nd_updater* updater, const nd_buffer* gradient,
                              const nd_buffer* parameters);

#endif
