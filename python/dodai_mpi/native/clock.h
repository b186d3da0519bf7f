/* Time that only goes forward, and waiting for it. */
#pragma once

#include <pthread.h>

/* No wait for another rank lasts longer, so that Python can look at signals and deadlines. */
static const double SLICE_SECONDS = 0.1;

double seconds_now(void);
void condition_init(pthread_cond_t *condition);
/* As pthread_cond_wait(), but for at most that long. */
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds);
/* For a loop that spins, since the awaited rank may run on the other thread of this very core. */
void processor_pause(void);
