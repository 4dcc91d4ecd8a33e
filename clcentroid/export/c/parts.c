/* The functions of a C export, which takes only the parts that its model needs. `$` stands for the
   prefix of public names. Sizes and the link are macros, and one such as TABLE(i) reads an array.
   REAL is the type of points and distances: float or double. */

//// float16
/* A 16-bit float, but for its array's unit, which is a power of 2. */
static inline float half(uint16_t bits)
{
    union { uint32_t bits; float value; } wide;
    wide.bits = (uint32_t)(int16_t)bits << 13 & 0x8fffffffu; /* the sign spreads to the top */
    return wide.value;
}

//// label_text
#define TEXT(i) ((const char *)label_text + label_starts[i])

//// nominals
static int compare(const char *one, const char *other)
{
    for (; *one && *one == *other; one++) other++;
    return (unsigned char)*one - (unsigned char)*other;
}

enum { EXACT, PLAIN, NUMBER, FOLDED, STEM, OTHER }; /* the kinds of key, tried in this order */

static int is_blank(long c)
{
    return (c >= 9 && c <= 13) || (c >= 28 && c <= 32) || c == 0x85 || c == 0xa0 || c == 0x1680
        || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 || c == 0x2029 || c == 0x202f
        || c == 0x205f || c == 0x3000;
}

/* Writes the text without padding, and with each character in its plain or folded form.
   Returns its length, or -1 if it is too long for any label. */
static long plain_key(char *key, const char *text, int is_folded)
{
    long length = 0, blanks = 0;
    while (*text) {
        const char *from = text, *to;
        long c = (unsigned char)*text++;
        if (c >= 0xc0) c &= c < 0xe0 ? 0x1f : c < 0xf0 ? 0xf : 7;
        while (*from & 0x80 && (*text & 0xc0) == 0x80 && text - from < 4) c = c << 6 | (*text++ & 0x3f);
        to = text;
        if (is_blank(c)) {
            blanks += length > 0;
            continue;
        }
        if (c >= 0xff01 && c <= 0xff5e) c -= 0xfee0; /* full-width */
        char ascii = (char)(is_folded && c >= 'A' && c <= 'Z' ? c + 32 : c & 0x7f);
        if (c < 0x80) from = &ascii, to = from + 1;
        for (long i = 0; c >= 0x80 && i < COUNT(characters); i++)
            if ((long)characters[i] == 2 * c + is_folded)
                for (to = from = TEXT(CLASSES + COUNT(label_codes) + i); *to;) to++;
        if (blanks + (to - from) >= KEY_BYTES - length) return -1;
        for (; blanks; blanks--) key[length++] = ' ';
        while (from < to) key[length++] = *from++;
    }
    key[length] = 0;
    return length;
}

static char *after_digits(char *text)
{
    while (*text >= '0' && *text <= '9') text++;
    return text;
}

/* Takes plus signs, idle zeros and an idle point out of a number. Returns NULL for other text. */
static char *number_key(char *key)
{
    char *first = key + (*key == '+' || *key == '-'), *point = after_digits(first);
    char *e = *point == '.' ? after_digits(point + 1) : point, *end = e;
    if (point == first) return 0;
    while (end > point && (end[-1] == '0' || end[-1] == '.')) end--;
    if (*e) {
        if (*e != 'e' || (e[1] != '+' && e[1] != '-')) return 0;
        char *digits = e + 2, *last = after_digits(digits), sign = e[1];
        if (*last || last == digits || last > digits + 3) return 0;
        while (*digits == '0') digits++;
        if (*digits) *end++ = 'e';
        if (*digits && sign == '-') *end++ = '-';
        while (*digits) *end++ = *digits++;
    }
    *end = 0;
    return key + (*key == '+');
}

static const char *key_of(char *key, const char *text, int kind)
{
    if (kind == EXACT) return text;
    long length = plain_key(key, text, kind != PLAIN);
    if (length < 0) return 0;
    if (kind == STEM && length && key[length - 1] == '.')
        do key[--length] = 0; while (length && key[length - 1] == ' ');
    return kind == NUMBER ? number_key(key) : key;
}

/* A line of `nominals` has an attribute, a kind of key, and its table's first key and size. */
double $label_value(int attribute, const char *label)
{
    char buffer[KEY_BYTES];
    for (long i = 0; label && i < COUNT(nominals); i++) {
        if ((long)nominals[i][0] != attribute) continue;
        if (nominals[i][1] == OTHER && *label) return nominals[i][2]; /* the label for all others */
        const char *key = key_of(buffer, label, nominals[i][1]);
        long low = nominals[i][2], high = low + nominals[i][3];
        while (key && low < high) {
            long middle = (low + high) / 2;
            int order = compare(key, TEXT(CLASSES + middle));
            if (!order) return label_codes[middle] ? label_codes[middle] - 1.0 : NAN;
            if (order < 0) high = middle; else low = middle + 1;
        }
    }
    return NAN;
}

//// no nominals
double $label_value(int attribute, const char *label)
{
    (void)attribute, (void)label;
    return NAN;
}

//// table
/* A loop in two parts, since gcc -O2 vectorises only one that leaves no remainder. */
#define FOR_EACH(i, count, statement) do { \
    for (long i = 0; i < ((count) & -8); i++) { statement; } \
    for (long i = (count) & -8; i < (count); i++) { statement; } \
} while (0)

/* Adds a line of the table, or goes `share` of the way to the next. */
static inline void add_line(REAL *restrict point, long line, REAL share)
{
    long first = line * WIDTH;
    long next = share != 0 ? first + WIDTH : first;
    REAL low = (1 - share) * TABLE_UNIT, high = share * TABLE_UNIT;
    FOR_EACH(j, WIDTH, point[j] += low * TABLE(first + j) + high * TABLE(next + j));
}

//// curves
#ifndef CURVE_LIMITS /* a curve's least and most position, and whether and where a missing value is */
#define CURVE_LIMITS(i) ((i) % 4 == 1 ? curves[(i) / 4][2] - 1 : 0)
#endif

static void add_curves(REAL *point, const double *values)
{
    for (long i = 0, first = 0; i < COUNT(curves); first += curves[i++][2]) {
        double value = values[curves[i][0]], position;
        long spans = curves[i][2] - 1, span = 0;
        if (isnan(value)) {
            if (CURVE_LIMITS(4 * i + 2) == 0) continue;
            position = CURVE_LIMITS(4 * i + 3);
        } else {
            for (long left = spans; left > 1; left -= left / 2) /* bisection without a branch */
                span += left / 2 & -(long)(value >= KNOTS(first + span + left / 2));
            double low = KNOTS(first + span) / 2.0; /* halves cannot overflow */
            position = span + (value / 2 - low) / (KNOTS(first + span + 1) / 2.0 - low);
            double least = CURVE_LIMITS(4 * i), most = CURVE_LIMITS(4 * i + 1);
            position = position < least ? least : position > most ? most : position;
        }
        span = position < 1 ? 0 : position < spans ? (long)position : spans - 1;
        add_line(point, curves[i][1] + span, position - span);
    }
}

//// lookups
#ifndef EDGES
#define EDGES(i) 0
#endif

static void add_lookups(REAL *point, const double *values)
{
    for (long i = 0, first = 0, first_edge = 0; i < COUNT(lookups); first += lookups[i++][2]) {
        double value = values[lookups[i][0]];
        long last = lookups[i][2] - 1, place = value >= 0 && value < last ? (long)value : last;
        if (lookups[i][3]) { /* the place of a number is that of its interval */
            place = 0;
            for (long left = last; left > 1; left -= left / 2)
                place += left / 2 & -(long)(value > EDGES(first_edge + place + left / 2 - 1));
            if (isnan(value)) place = last;
            first_edge += last - 1;
        }
        double position = POSITIONS(first + place);
        if (position >= 0)
            add_line(point, lookups[i][1] + (long)position, position - (long)position);
    }
}

//// prototypes
static inline REAL square(REAL x)
{
    return x * x;
}

#define GAP(j) square(point[j] - PROTOTYPES(first + (j) * count + p))

/* Squared, to `count` prototypes whose coordinates start at `first`. */
static inline void measure(
    REAL *restrict distances, const REAL *restrict point, int width, long first, long count)
{
    FOR_EACH(p, count, distances[p] = 0);
    for (int j = 0; j < (width & -4); j += 4) /* four at once, for fewer stores */
        FOR_EACH(p, count, distances[p] += (GAP(j) + GAP(j + 1)) + (GAP(j + 2) + GAP(j + 3)));
    for (int j = width & -4; j < width; j++) FOR_EACH(p, count, distances[p] += GAP(j));
}

//// closeness
static inline void add_closeness(
    double *restrict scores, REAL *restrict distances, long count, int term, double gain)
{
    FOR_EACH(p, count, distances[p] = distances[p] < FARTHEST ? distances[p] : FARTHEST);
    FOR_EACH(p, count, distances[p] = square(square(square(8 / (8 + distances[p])))));
    for (int s = 0; s < SCORES; s++) {
        double total = 0, other = 0; /* two sums, which need not wait for each other */
        long left = owned[term][s];
        for (; left > 1; left -= 2) total += *distances++, other += *distances++;
        if (left) total += *distances++;
        scores[s] += gain * log(total + other);
    }
}

//// largest
/* The nearest prototype has the largest distance times a sign of -1. */
static inline void add_largest(double *scores, const REAL *values, int sign, int term, double gain)
{
    for (int s = 0; s < SCORES; s++) {
        double largest = sign * *values;
        for (long left = owned[term][s]; left; left--, values++)
            if (sign * *values > largest) largest = sign * *values;
        scores[s] += gain * largest;
    }
}

//// sum

//// tests
/* A node is a line of `tests` or, past their end, of `leaves`. A test has its attribute, that one's
   number of labels, its first child and its number of children. */
static void find_scores(double *scores, const double *values)
{
    struct part { long node; double weight; } pending[MOST_PENDING], part = {0, 1};
    for (int s = 0; s < SCORES; s++) scores[s] = 0;
    pending[0] = part;
    for (long count = 1; count;) {
        part = pending[--count];
        long line = nodes[part.node];
        if (line >= COUNT(tests)) {
            for (int s = 0; s < SCORES; s++)
                scores[s] += part.weight * LEAVES((line - COUNT(tests)) * SCORES + s);
            continue;
        }
        double value = VALUE(tests[line][0]), split = SPLITS(line);
        long labels = tests[line][1], first = tests[line][2];
        if (labels ? value >= 0 && value < labels : !isnan(value)) {
            part.node = first + (!labels ? value > split : split < 0 ? (long)value : value != split);
            pending[count++] = part;
        } else {
            for (long child = first + tests[line][3] - 1; child >= first; child--)
                pending[count++] = (struct part){child, part.weight * SHARES(child)};
        }
    }
}

//// base
static double answer(const double *values)
{
    double scores[SCORES], top;
    int first = 0;
    find_scores(scores, values);
    top = scores[0];
    for (int s = 1; s < SCORES; s++)
        if (scores[s] > top) top = scores[s];
    while (scores[first] < LEAST_TIED(top)) first++;
    return CLASS_OF(first);
}

//// classes
int $predict(const double *values, double *probabilities)
{
    double scores[SCORES], unwanted[CLASSES], total = 0;
    int top = 0;
    if (!probabilities) probabilities = unwanted;
    find_scores(scores, values);
    for (int s = 1; s < SCORES; s++)
        if (scores[s] > scores[top]) top = s;
    for (int c = 0; c < CLASSES; c++) probabilities[c] = 0;
    for (int s = 0; s < SCORES; s++) total += probabilities[CLASS_OF(s)] = ODDS(scores[s], scores[top]);
    for (int c = 0; c < CLASSES; c++) probabilities[c] /= total;
#ifdef THRESHOLD
    if (probabilities[SOUGHT] >= THRESHOLD) return SOUGHT;
    if (CLASS_OF(top) == SOUGHT) {
        int other = SOUGHT == 0;
        for (int c = 0; c < CLASSES; c++)
            if (c != SOUGHT && probabilities[c] > probabilities[other]) other = c;
        return other;
    }
#endif
    return CLASS_OF(top);
}

const char *$class_name(int index)
{
    return index >= 0 && index < CLASSES ? TEXT(index) : 0;
}

//// number
double $predict(const double *values)
{
    double scores[SCORES];
    find_scores(scores, values);
    return LINK(scores);
}
