// Counter-based random numbers. A draw depends on (seed, step, particle, dimension) alone, never on
// who computes it.
//
// Threefry-2x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011) gives each particle a stream
// for each step: a start and an odd stride. As in SplitMix (Steele, Lea and Flood, 2014), draw n is
// a hash of start + n * stride, which costs a tenth as much.
#include "common/arithmetic.cl"

typedef struct {
    uints next, stride, bits;
} Stream;

// The bits are made one draw ahead, so that a CPU need not wait for them.
INLINE void advance(Stream *stream) {
    uints bits = stream->next;
    stream->next += stream->stride;
    bits = (bits ^ (bits >> 16)) * 0x21F0AAADu;
    bits = (bits ^ (bits >> 15)) * 0x735A2D97u;
    stream->bits = bits ^ (bits >> 15);
}

#define MIX(turn) a += b; b = ((b << turn) | (b >> (32 - turn))) ^ a;

// The stream of each lane's particle, from this dimension on. Oclgrind cannot return a struct.
INLINE void open_stream(Stream *stream, uint seed_low, uint seed_high, uint step, uints particle,
                        uint dimension) {
    const uint key0 = seed_low, key1 = seed_high, key2 = 0x1BD11BDAu ^ key0 ^ key1;
    uints a = particle + key0, b = (uints)(step + key1);
    MIX(13) MIX(15) MIX(26) MIX(6)
    a += key1; b += key2 + 1;
    MIX(17) MIX(29) MIX(16) MIX(24)
    a += key2; b += key0 + 2;
    MIX(13) MIX(15) MIX(26) MIX(6)
    a += key0; b += key1 + 3;
    MIX(17)
    stream->stride = b | 1, stream->next = a + dimension * stream->stride;
    advance(stream);
}

#define DRAW_UNIT 0x1p-16f

// Two independent numbers in [0, 1), as multiples of DRAW_UNIT.
INLINE void draw_pair(Stream *stream, floats *first, floats *second) {
    *first = to_floats(as_ints(stream->bits >> 16));
    *second = to_floats(as_ints(stream->bits & 0xFFFFu));
    advance(stream);
}
