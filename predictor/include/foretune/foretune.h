/* The predictor, for C and for other languages. It is `foretune::Predictor`, and as safe to share between threads. */
#ifndef FORETUNE_FORETUNE_H
#define FORETUNE_FORETUNE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays) */

typedef enum { FORETUNE_OK = 0, FORETUNE_FAILED = 1, FORETUNE_BAD_INPUT = 2 } foretune_status;
typedef enum { FORETUNE_INTEGER = 0, FORETUNE_REAL = 1, FORETUNE_WORD = 2 } foretune_kind;

/* A problem's field, or a parameter. `kind` says which of the last three members holds it. */
typedef struct {
  const char* name;
  foretune_kind kind;
  int64_t integer;
  double real;
  const char* word;
} foretune_value;

typedef struct {
  const foretune_value* values;
  size_t count;
} foretune_record;

/* Members that are zero set no limit. */
typedef struct {
  /* sizeof(foretune_options), so that later releases can add members. */
  size_t size;
  foretune_record pinned;
  /* If not zero, `max_workspace_bytes` holds. */
  int limits_workspace;
  int64_t max_workspace_bytes;
  int deterministic;
  size_t top;
} foretune_options;

typedef struct {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t cluster[3];
  uint32_t shared_bytes;
} foretune_launch;

/* Only the library makes one, so later releases can add members at the end. */
typedef struct {
  foretune_record configuration;
  /* The main one of `launches`; null for an imported table. */
  const foretune_launch* launch;
  const foretune_launch* launches;
  size_t launch_count;
  const foretune_record* alternatives;
  size_t alternative_count;
  int64_t workspace_bytes;
  /* "measured", "predicted" or "fallback". */
  const char* source;
  /* 0 if the model cannot tell. */
  double expected_share;
  int outside_training_range;
} foretune_choice;

typedef struct foretune_predictor foretune_predictor;

/* NOLINTEND(modernize-use-using, modernize-avoid-c-arrays) */

/* Why this thread's last call failed. */
const char* foretune_last_error(void);

/* `device` is a name such as "h200", or null for the model's own. */
foretune_status foretune_load(const char* model_file, const char* device, foretune_predictor** predictor);
foretune_status foretune_load_bytes(const void* model, size_t bytes, const char* device,
                                    foretune_predictor** predictor);
void foretune_free_predictor(foretune_predictor* predictor);

/* Each lives as long as the predictor: the kernel's name, whose limits hold, and whose measurements answer. */
const char* foretune_kernel(const foretune_predictor* predictor);
const char* foretune_device(const foretune_predictor* predictor);
const char* foretune_model_device(const foretune_predictor* predictor);

/* `options` may be null. The choice outlives the predictor. */
foretune_status foretune_predict(const foretune_predictor* predictor, const foretune_value* fields, size_t count,
                                 const foretune_options* options, const foretune_choice** choice);
/* Null if the configuration has no such parameter. */
const foretune_value* foretune_parameter(const foretune_choice* choice, const char* name);
void foretune_free_choice(const foretune_choice* choice);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
