// A counter-based generator: Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011).
// A draw depends on (seed, step, particle, dimension) alone, never on who computes it.
#include "arithmetic.cl"

#define MIX(turn) a += b; b = ((b << turn) | (b >> (32 - turn))) ^ a;

// Two independent numbers in [0, 1) for each lane's particle.
INLINE void draw_pair(uint seed_low, uint seed_high, uint step, uints particle, uint dimension,
                      floats *first, floats *second) {
    const uint key0 = seed_low, key1 = seed_high ^ step, key2 = 0x1BD11BDAu ^ key0 ^ key1;
    uints a = particle + key0, b = (uints)(dimension + key1);
    MIX(13) MIX(15) MIX(26) MIX(6)
    a += key1; b += key2 + 1;
    MIX(17) MIX(29) MIX(16) MIX(24)
    a += key2; b += key0 + 2;
    MIX(13) MIX(15) MIX(26) MIX(6)
    a += key0; b += key1 + 3;
    MIX(17)
    *first = to_floats(a >> 8) * 0x1p-24f;
    *second = to_floats(b >> 8) * 0x1p-24f;
}
