// A counter-based generator: Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011).
// A draw depends on (seed, step, particle, dimension) alone, never on who computes it.
#include "common/arithmetic.cl"

#define MIX(turn) a += b; b = ((b << turn) | (b >> (32 - turn))) ^ a;

// Two independent numbers in [0, 1) for each lane's particle.
#define DEFINE_DRAW_PAIR(name, Float, Whole, as_signed, to_float) \
    INLINE void name(uint seed_low, uint seed_high, uint step, Whole particle, uint dimension, \
                     Float *first, Float *second) { \
        const uint key0 = seed_low, key1 = seed_high ^ step, key2 = 0x1BD11BDAu ^ key0 ^ key1; \
        Whole a = particle + key0, b = (Whole)(dimension + key1); \
        MIX(13) MIX(15) MIX(26) MIX(6) \
        a += key1; b += key2 + 1; \
        MIX(17) MIX(29) MIX(16) MIX(24) \
        a += key2; b += key0 + 2; \
        MIX(13) MIX(15) MIX(26) MIX(6) \
        a += key0; b += key1 + 3; \
        MIX(17) \
        *first = to_float(as_signed(a >> 8)) * 0x1p-24f; \
        *second = to_float(as_signed(b >> 8)) * 0x1p-24f; \
    }

#define to_float16(x) convert(x, float16)
DEFINE_DRAW_PAIR(draw_pair16, float16, uint16, as_int16, to_float16)
#if LANES == 16
#define draw_pair draw_pair16
#else
DEFINE_DRAW_PAIR(draw_pair, float, uint, as_int, to_floats)
#endif
