/* Stores that pass by the cache. A line that one core writes and another reads is slow to change
 * hands, above all between the chiplets of a processor. Through memory, it is three times as fast.
 */
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "internal.h"

enum {
    /* For less, the latency of memory outweighs the gain. */
    MIN_STREAMED_BYTES = 4 << 10,
};

void copy_past_cache(char *to, const char *from, int64_t bytes)
{
    int64_t done = 0;
#ifdef __SSE2__
    if (bytes >= MIN_STREAMED_BYTES) {
        done = (int64_t)(-(uintptr_t)to % LINE_BYTES);
        memcpy(to, from, (size_t)done);
        for (; done + LINE_BYTES <= bytes; done += LINE_BYTES) {
            const __m128i *source = (const __m128i *)(from + done);
            __m128i *target = (__m128i *)(to + done);
            __m128i a = _mm_loadu_si128(source), b = _mm_loadu_si128(source + 1);
            __m128i c = _mm_loadu_si128(source + 2), d = _mm_loadu_si128(source + 3);
            _mm_stream_si128(target, a);
            _mm_stream_si128(target + 1, b);
            _mm_stream_si128(target + 2, c);
            _mm_stream_si128(target + 3, d);
        }
        _mm_sfence();
    }
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
}
