/* MPI moves a message only while some thread calls it. This tells a thread in the background when
 * no other does. */
#include "clock.h"
#include "internal.h"

static struct {
    atomic_int unattended; /* the pending transfers that no thread waits for */
    atomic_int quiet_naps; /* since there last was one */
    pthread_mutex_t lock;
    pthread_cond_t needed;
} background = {.lock = PTHREAD_MUTEX_INITIALIZER};

void background_init(void)
{
    condition_init(&background.needed);
}

void background_ask(void)
{
    background.unattended++;
    if (atomic_exchange(&background.quiet_naps, 0) < NAPS_BEFORE_REST)
        return;
    pthread_mutex_lock(&background.lock);
    pthread_cond_signal(&background.needed);
    pthread_mutex_unlock(&background.lock);
}

void background_relieve(void)
{
    background.unattended--;
}

void background_await_need(double seconds)
{
    double end = seconds_now() + seconds;
    pthread_mutex_lock(&background.lock);
    do {
        if (background.unattended)
            background.quiet_naps = 0;
        if (background.quiet_naps == NAPS_BEFORE_REST)
            condition_wait(&background.needed, &background.lock, end - seconds_now());
        if (background.quiet_naps < NAPS_BEFORE_REST) {
            condition_wait(&background.needed, &background.lock, NAP_MICROSECONDS * 1e-6);
            background.quiet_naps++;
        }
    } while (!background.unattended && seconds_now() < end);
    pthread_mutex_unlock(&background.lock);
}
