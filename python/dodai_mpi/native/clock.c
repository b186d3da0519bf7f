#include "clock.h"

#include <time.h>

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds)
{
    double end = seconds_now() + seconds;
    time_t whole = (time_t)end;
    struct timespec deadline = {whole, (long)((end - (double)whole) * 1e9)};
    pthread_cond_timedwait(condition, lock, &deadline);
}

void processor_pause(void)
{
#if defined(__x86_64__)
    for (int i = 0; i < 4; i++)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
