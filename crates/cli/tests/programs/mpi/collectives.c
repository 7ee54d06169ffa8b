/* Holds the blocking collectives to their definitions, on random cases: collectives [SEED [ROUNDS]].
 *
 * What a rank contributes is a function of the case, so every rank can work out what it must receive.
 */
#include "check.h"
#include <unistd.h>

/* Elements, each of one or two numbers. */

typedef struct { int64_t first, second; } Value;
typedef struct { int offset, bytes; bool floating, is_signed; } Field;
enum { INTEGER = 1, ADDRESS = 2, FLOATING = 4, LOGICAL = 8, COMPLEX = 16, BYTE = 32, LOCATED = 64, DERIVED = 128 };
typedef struct {
    const char *name;
    MPI_Datatype type;
    int family, items, extent; /* An element is `items` of `type`. */
    Field first, second;
} Layout;

#define FIELD(Type, offset) {offset, sizeof(Type), (Type)0.5 != 0, (Type)-1 < (Type)1}
#define SCALAR(type, family, Type) {#type, type, family, 1, sizeof(Type), FIELD(Type, 0), {0}}
#define PAIR_OF(First, Second) struct { First first; Second second; }
#define PAIR(type, family, First, Second)                            \
    {#type, type, family, 1, sizeof(PAIR_OF(First, Second)), FIELD(First, 0), \
     FIELD(Second, offsetof(PAIR_OF(First, Second), second))}

static const Layout predefined[] = {
    SCALAR(MPI_SIGNED_CHAR, INTEGER, signed char), SCALAR(MPI_UNSIGNED_CHAR, INTEGER, unsigned char),
    SCALAR(MPI_SHORT, INTEGER, short), SCALAR(MPI_UNSIGNED_SHORT, INTEGER, unsigned short),
    SCALAR(MPI_INT, INTEGER, int), SCALAR(MPI_UNSIGNED, INTEGER, unsigned),
    SCALAR(MPI_LONG, INTEGER, long), SCALAR(MPI_UNSIGNED_LONG, INTEGER, unsigned long),
    SCALAR(MPI_LONG_LONG, INTEGER, long long), SCALAR(MPI_UNSIGNED_LONG_LONG, INTEGER, unsigned long long),
    SCALAR(MPI_INT8_T, INTEGER, int8_t), SCALAR(MPI_UINT8_T, INTEGER, uint8_t),
    SCALAR(MPI_INT16_T, INTEGER, int16_t), SCALAR(MPI_UINT16_T, INTEGER, uint16_t),
    SCALAR(MPI_INT32_T, INTEGER, int32_t), SCALAR(MPI_UINT32_T, INTEGER, uint32_t),
    SCALAR(MPI_INT64_T, INTEGER, int64_t), SCALAR(MPI_UINT64_T, INTEGER, uint64_t),
    SCALAR(MPI_AINT, ADDRESS, MPI_Aint), SCALAR(MPI_OFFSET, ADDRESS, MPI_Offset), SCALAR(MPI_COUNT, ADDRESS, MPI_Count),
    SCALAR(MPI_FLOAT, FLOATING, float), SCALAR(MPI_DOUBLE, FLOATING, double),
    SCALAR(MPI_LONG_DOUBLE, FLOATING, long double),
    SCALAR(MPI_C_BOOL, LOGICAL, uint8_t), SCALAR(MPI_BYTE, BYTE, uint8_t),
    PAIR(MPI_C_FLOAT_COMPLEX, COMPLEX, float, float), PAIR(MPI_C_DOUBLE_COMPLEX, COMPLEX, double, double),
    PAIR(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, long double, long double),
    PAIR(MPI_2INT, LOCATED, int, int), PAIR(MPI_SHORT_INT, LOCATED, short, int), PAIR(MPI_LONG_INT, LOCATED, long, int),
    PAIR(MPI_FLOAT_INT, LOCATED, float, int), PAIR(MPI_DOUBLE_INT, LOCATED, double, int),
    PAIR(MPI_LONG_DOUBLE_INT, LOCATED, long double, int),
};

/* All are two unsigned numbers, so any may be sent to any other. The last is not a derived type. */
#define TWO_WORDS(name, items, extent, first, second) \
    {name, MPI_UNSIGNED, DERIVED, items, extent, FIELD(unsigned, first), FIELD(unsigned, second)}
static Layout words[] = {
    TWO_WORDS("contiguous", 1, 8, 0, 4), TWO_WORDS("gap", 1, 12, 0, 8),      TWO_WORDS("reversed", 1, 8, 4, 0),
    TWO_WORDS("shifted", 1, 8, 4, 8),    TWO_WORDS("negative", 1, 16, -4, 4), TWO_WORDS("plain", 2, 8, 0, 4),
};
enum { DERIVED_LAYOUTS = LENGTH(words) - 1 };

static void commit_derived_types(void) {
    for (Layout *layout = words; layout < words + DERIVED_LAYOUTS; layout++) {
        MPI_Aint offsets[] = {layout->first.offset, layout->second.offset};
        MPI_Datatype tight = RESULT(MPI_Datatype, MPI_Type_create_hindexed_block, 2, 1, offsets, MPI_UNSIGNED);
        MPI_Type_create_resized(tight, offsets[offsets[1] < offsets[0]], layout->extent, &layout->type);
        MPI_Type_commit(&layout->type);
        MPI_Type_free(&tight);
    }
}

static void store_field(char *element, Field field, int64_t number) {
    void *place = element + field.offset;
    if (!field.floating) memcpy(place, &number, field.bytes);
    else if (field.bytes == sizeof(float)) *(float *)place = number;
    else if (field.bytes == sizeof(double)) *(double *)place = number;
    else *(long double *)place = number;
}

static int64_t load_field(const char *element, Field field) {
    const void *place = element + field.offset;
    if (field.floating && field.bytes == sizeof(float)) return *(float *)place;
    if (field.floating) return field.bytes == sizeof(double) ? *(double *)place : *(long double *)place;
    uint64_t bits = 0;
    memcpy(&bits, place, field.bytes);
    int spare = 64 - 8 * field.bytes;
    return field.is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

static void store(char *element, const Layout *layout, Value value) {
    store_field(element, layout->first, value.first);
    if (layout->second.bytes) store_field(element, layout->second, value.second);
}

static Value load(const char *element, const Layout *layout) {
    return (Value){load_field(element, layout->first), layout->second.bytes ? load_field(element, layout->second) : 0};
}

/* The value as the element's own types would hold it. */
static Value narrowed(const Layout *layout, Value value) {
    _Alignas(16) char room[64];
    store(room + 16, layout, value);
    return load(room + 16, layout);
}

/* Operations. */

enum { SUM, PROD, MAX, MIN, LAND, LOR, LXOR, BAND, BOR, BXOR, MAXLOC, MINLOC, USER_SUM, USER_COMPOSE, NO_OPERATION };
enum { ORDERED = INTEGER | ADDRESS | FLOATING, TRUTHS = INTEGER | LOGICAL, BITS = INTEGER | ADDRESS | BYTE };
static struct { MPI_Op handle; int families; } operations[NO_OPERATION] = {
    {MPI_SUM, ORDERED | COMPLEX}, {MPI_PROD, ORDERED | COMPLEX}, {MPI_MAX, ORDERED}, {MPI_MIN, ORDERED},
    {MPI_LAND, TRUTHS}, {MPI_LOR, TRUTHS}, {MPI_LXOR, TRUTHS}, {MPI_BAND, BITS}, {MPI_BOR, BITS}, {MPI_BXOR, BITS},
    {MPI_MAXLOC, LOCATED}, {MPI_MINLOC, LOCATED}, {MPI_OP_NULL, DERIVED}, {MPI_OP_NULL, DERIVED},
};

/* The case at hand. All but `me` is the same throughout the communicator. */
static MPI_Comm communicator;
static int me, members, root, count, operation;
static const Layout *layout;
static bool in_place;
static enum Form { EQUAL, VARYING, VARYING_TYPES } form;
static uint64_t salt;
static bool on_mpich_4_0;

static Value combine(Value a, Value b) {
    uint64_t x = a.first, y = b.first;
    bool less = layout->first.is_signed ? a.first < b.first : x < y;
    switch (operation) {
    case SUM: case USER_SUM: return (Value){x + y, a.second + b.second};
    case PROD: return (Value){x * y - a.second * b.second, x * b.second + y * a.second};
    case MAX: return less ? b : a;
    case MIN: return less ? a : b;
    case LAND: return (Value){x && y, 0};
    case LOR: return (Value){x || y, 0};
    case LXOR: return (Value){!x != !y, 0};
    case BAND: return (Value){x & y, 0};
    case BOR: return (Value){x | y, 0};
    case BXOR: return (Value){x ^ y, 0};
    case MAXLOC: case MINLOC: return (x == y ? a.second < b.second : less == (operation == MINLOC)) ? a : b;
    /* Composing maps t -> first * t + second is associative, but does not commute. */
    default: return (Value){x * y, x * b.second + a.second};
    }
}

static void user_operation(void *in, void *in_out, int *length, MPI_Datatype *type) {
    CHECK(*type == layout->type);
    for (int index = 0; index < *length; index++) {
        char *a = (char *)in + index * layout->extent, *b = (char *)in_out + index * layout->extent;
        store(b, layout, combine(load(a, layout), load(b, layout)));
    }
}

/* Sums and products are exact in any order, and no result settles to a constant among many ranks. */
static Value contribution(int member, int addressee, int index) {
    uint64_t bits = hash(hash(hash(salt, member), addressee), index);
    int64_t small = (int)(bits % 7) - 3, other = (int)(bits / 7 % 7) - 3;
    bool rare = (bits >> 32) % (members + 1) == 0;
    int64_t truth = layout->family == LOGICAL ? 1 : 1 + bits % 3;
    switch (operation) {
    case SUM: case MAXLOC: case MINLOC: return (Value){small, other};
    case PROD:
        if (member == index % members) return (Value){small, other};
        return layout->family == COMPLEX && other > 0 ? (Value){0, 1} : (Value){small < 0 ? -1 : 1, 0};
    case MAX: case MIN:
        /* MPICH 4.0 compares unsigned numbers as signed. */
        return (Value){on_mpich_4_0 && !layout->first.is_signed ? small + 3 : (int64_t)bits >> 1, 0};
    case LAND: return (Value){rare ? 0 : truth, 0};
    case LOR: return (Value){rare ? truth : 0, 0};
    case LXOR: return (Value){other > 0 ? truth : 0, 0};
    case BAND: return (Value){rare ? bits : ~0ull, 0};
    case BOR: return (Value){rare ? bits : 0, 0};
    case USER_COMPOSE: return (Value){bits | 1, bits >> 32};
    default: return (Value){layout->family == LOGICAL ? (int64_t)bits & 1 : (int64_t)bits >> 1, bits >> 40};
    }
}

/* Buffers: blocks of elements amid guard bytes. */

/* Contributions repeat with a prime period, which keeps long reductions cheap to work out. */
enum { PERIOD = 61, GUARD = 0xa5, MARGIN = 64, EACH = -1, EVERYONE = -2 };

/* The reduction over the members `first` to `last`, from element `skipped` on. */
typedef struct { int first, last, addressee, skipped; } Content;
typedef struct {
    const Layout *layout;
    char *start;
    int elements, defined;
    Content content;
} Block;
typedef struct {
    char *data;
    int blocks, bytes, *counts, *displacements;
    MPI_Datatype *types;
    Block *block;
} Buffer;

#define ONE(buffer) (buffer).data, (buffer).counts[0], (buffer).types[0]
#define MANY(buffer) (buffer).data, (buffer).counts, (buffer).displacements, (buffer).types[0]
#define MIXED(buffer) (buffer).data, (buffer).counts, (buffer).displacements, (buffer).types

/* Stand-ins whose other arguments MPI must ignore. */
static int no_counts[1];
static MPI_Datatype no_types[] = {MPI_DATATYPE_NULL};
static const Buffer UNUSED = {.data = NULL, .counts = no_counts, .types = no_types};
static const Buffer IN_PLACE = {.data = MPI_IN_PLACE, .counts = no_counts, .types = no_types};

static void tabulate(const Block *block, int elements, Value table[PERIOD]) {
    Content content = block->content;
    for (int index = 0; index < elements && index < PERIOD; index++)
        for (int member = content.first; member <= content.last; member++) {
            Value next = narrowed(layout, contribution(member, content.addressee, (content.skipped + index) % PERIOD));
            table[index] = member == content.first ? next : narrowed(layout, combine(table[index], next));
        }
}

static void fill_block(const Block *block) {
    Value table[PERIOD];
    tabulate(block, block->elements, table);
    for (int index = 0; index < block->elements; index++)
        store(block->start + index * block->layout->extent, block->layout, table[index % PERIOD]);
}

static Buffer filled(Buffer buffer) {
    for (int index = 0; index < buffer.blocks; index++) fill_block(&buffer.block[index]);
    return buffer;
}

/* Symmetric for exchanges in place, where a rank sends what it receives. */
static int elements_between(int from, int to) {
    if (form == EQUAL) return count;
    uint64_t bits = in_place ? hash(salt, from) ^ hash(salt, to) ^ salt : hash(hash(salt, from), to);
    return bits % 5 ? (int)((bits >> 8) % (2 * count + 1)) : 0;
}

static const Layout *own_layout(int side) {
    if (layout->family != DERIVED || operation != NO_OPERATION) return layout;
    return &words[hash(hash(salt, me), side) % LENGTH(words)];
}

/* With varying counts, the blocks lie in a rotated order and apart. */
static Buffer allocate(int blocks, Block *block) {
    Buffer buffer = {NULL, blocks, 0, calloc(blocks, sizeof(int)), calloc(blocks, sizeof(int)),
                     calloc(blocks, sizeof(MPI_Datatype)), block};
    int starts[blocks];
    for (int position = 0; position < blocks; position++) {
        int index = form == EQUAL ? position : (position + me + 1) % blocks;
        const Layout *own = block[index].layout;
        if (form != EQUAL && blocks > 1) buffer.bytes += own->extent * (form == VARYING ? position % 3 : 1);
        starts[index] = buffer.bytes;
        buffer.displacements[index] = form == VARYING_TYPES ? buffer.bytes : buffer.bytes / own->extent * own->items;
        buffer.counts[index] = block[index].elements * own->items;
        buffer.types[index] = own->type;
        buffer.bytes += block[index].elements * own->extent;
    }
    buffer.data = (char *)memset(malloc(buffer.bytes + 2 * MARGIN), GUARD, buffer.bytes + 2 * MARGIN) + MARGIN;
    for (int index = 0; index < blocks; index++) block[index].start = buffer.data + starts[index];
    return buffer;
}

/* Room for what `from` sends to `to`, with a block for every member if one of them is EACH. */
static Buffer messages(int from, int to) {
    int blocks = from == EACH || to == EACH ? members : 1;
    Block *block = calloc(blocks, sizeof(Block));
    for (int index = 0; index < blocks; index++) {
        int sender = from == EACH ? index : from, addressee = to == EACH ? index : to;
        int elements = elements_between(sender, addressee);
        /* In place, a block is sent and received with one type. */
        const Layout *own = own_layout(2 * (form == VARYING_TYPES ? index : 0) + (from == me && !in_place));
        block[index] = (Block){own, NULL, elements, elements, {sender, sender, addressee, 0}};
    }
    return allocate(blocks, block);
}

static Buffer operand(int member, int elements) {
    Block *block = malloc(sizeof(Block));
    *block = (Block){layout, NULL, elements, elements, {member, member, EVERYONE, 0}};
    return allocate(1, block);
}

/* Checks the contents, then that nothing else was written, and frees the buffer. */
static void verify(Buffer buffer) {
    if (!buffer.blocks) return;
    for (Block *block = buffer.block; block < buffer.block + buffer.blocks; block++) {
        const Layout *own = block->layout;
        Value table[PERIOD];
        tabulate(block, block->defined, table);
        for (int index = 0; index < block->elements; index++) {
            char *element = block->start + index * own->extent;
            if (index < block->defined) {
                Value found = load(element, own), expected = table[index % PERIOD];
                CHECK(found.first == expected.first && found.second == expected.second);
            }
            memset(element + own->first.offset, GUARD, own->first.bytes);
            memset(element + own->second.offset, GUARD, own->second.bytes);
        }
    }
    unsigned char *guards = (unsigned char *)buffer.data - MARGIN;
    CHECK(guards[0] == GUARD && memcmp(guards, guards + 1, buffer.bytes + 2 * MARGIN - 1) == 0);
    free(guards), free(buffer.counts), free(buffer.displacements), free(buffer.types), free(buffer.block);
}

/* The collectives. */

/* The root comes late, and must not hear by then that another member has left. */
static void barrier(void) {
    if (me == root) {
        int found;
        usleep(500);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, communicator, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    MPI_Barrier(communicator);
    if (me != root) MPI_Ssend(NULL, 0, MPI_INT, root, 0, communicator);
    for (int other = 0; me == root && other < members; other++)
        if (other != root) MPI_Recv(NULL, 0, MPI_INT, other, 0, communicator, MPI_STATUS_IGNORE);
}

static void broadcast(void) {
    Buffer buffer = messages(root, EVERYONE);
    if (me == root) filled(buffer);
    MPI_Bcast(ONE(buffer), root, communicator);
    verify(buffer);
}

static void gather(void) {
    Buffer out = in_place && me == root ? IN_PLACE : filled(messages(me, root));
    Buffer in = me == root ? messages(EACH, root) : UNUSED;
    if (!out.blocks) fill_block(&in.block[me]);
    if (form == EQUAL) MPI_Gather(ONE(out), ONE(in), root, communicator);
    else MPI_Gatherv(ONE(out), MANY(in), root, communicator);
    verify(out), verify(in);
}

static void scatter(void) {
    Buffer out = me == root ? filled(messages(root, EACH)) : UNUSED;
    Buffer in = in_place && me == root ? IN_PLACE : messages(root, me);
    if (form == EQUAL) MPI_Scatter(ONE(out), ONE(in), root, communicator);
    else MPI_Scatterv(MANY(out), ONE(in), root, communicator);
    verify(out), verify(in);
}

static void allgather(void) {
    Buffer out = in_place ? IN_PLACE : filled(messages(me, EVERYONE)), in = messages(EACH, EVERYONE);
    if (in_place) fill_block(&in.block[me]);
    if (form == EQUAL) MPI_Allgather(ONE(out), ONE(in), communicator);
    else MPI_Allgatherv(ONE(out), MANY(in), communicator);
    verify(out), verify(in);
}

static void alltoall(void) {
    Buffer sent = filled(messages(me, EACH));
    Buffer out = in_place ? IN_PLACE : sent, in = in_place ? sent : messages(EACH, me);
    if (form == EQUAL) MPI_Alltoall(ONE(out), ONE(in), communicator);
    else if (form == VARYING) MPI_Alltoallv(MANY(out), MANY(in), communicator);
    else MPI_Alltoallw(MIXED(out), MIXED(in), communicator);
    for (int member = 0; member < members; member++) in.block[member].content = (Content){member, member, me, 0};
    verify(out), verify(in);
}

typedef struct { Buffer out, in; } Operands;
#define OPERANDS(operands, counts) \
    (operands).out.data, (operands).in.data, counts, layout->type, operations[operation].handle

static Operands operands_for(int sent, int received) {
    Buffer own = filled(operand(me, sent));
    return in_place ? (Operands){IN_PLACE, own} : (Operands){own, operand(me, received)};
}

static void verify_reduction(Operands operands, int last_member, int skipped, int defined) {
    operands.in.block->content = (Content){0, last_member, EVERYONE, skipped};
    operands.in.block->defined = defined;
    verify(operands.out), verify(operands.in);
}

static void reduce(void) {
    Operands operands = me == root ? operands_for(count, count) : (Operands){filled(operand(me, count)), UNUSED};
    MPI_Reduce(OPERANDS(operands, count), root, communicator);
    if (me == root) verify_reduction(operands, members - 1, 0, count);
    else verify(operands.out);
}

static void allreduce(void) {
    Operands operands = operands_for(count, count);
    MPI_Allreduce(OPERANDS(operands, count), communicator);
    verify_reduction(operands, members - 1, 0, count);
}

static void reduce_scatter(void) {
    int counts[members], total = 0, skipped = 0;
    for (int member = 0; member < members; total += counts[member++]) {
        counts[member] = elements_between(EVERYONE, member);
        if (member == me) skipped = total;
    }
    Operands operands = operands_for(total, counts[me]);
    if (form == EQUAL) MPI_Reduce_scatter_block(OPERANDS(operands, count), communicator);
    else MPI_Reduce_scatter(OPERANDS(operands, counts), communicator);
    verify_reduction(operands, members - 1, skipped, counts[me]);
}

static void scan(void) {
    Operands operands = operands_for(count, count);
    MPI_Scan(OPERANDS(operands, count), communicator);
    verify_reduction(operands, me, 0, count);
}

/* The first member's result is undefined, or in place its own unchanged operand. */
static void exscan(void) {
    Operands operands = operands_for(count, count);
    MPI_Exscan(OPERANDS(operands, count), communicator);
    verify_reduction(operands, me ? me - 1 : 0, 0, me || in_place ? count : 0);
}

static void reduce_local(void) {
    Operands operands = {filled(operand(0, count)), filled(operand(1, count))};
    MPI_Reduce_local(OPERANDS(operands, count));
    verify_reduction(operands, 1, 0, count);
}

/* Choosing cases. */

typedef struct {
    const char *name;
    void (*check)(void);
    enum Form form;
    bool reduces, has_block_for_each;
} Collective;

static const Collective collectives[] = {
    {"Allreduce", allreduce, EQUAL, true, false},      {"Reduce_local", reduce_local, EQUAL, true, false},
    {"Reduce", reduce, EQUAL, true, false},            {"Reduce_scatter", reduce_scatter, VARYING, true, true},
    {"Scan", scan, EQUAL, true, false},                {"Reduce_scatter_block", reduce_scatter, EQUAL, true, true},
    {"Exscan", exscan, EQUAL, true, false},            {"Bcast", broadcast, EQUAL, false, false},
    {"Gather", gather, EQUAL, false, true},            {"Gatherv", gather, VARYING, false, true},
    {"Scatter", scatter, EQUAL, false, true},          {"Scatterv", scatter, VARYING, false, true},
    {"Allgather", allgather, EQUAL, false, true},      {"Allgatherv", allgather, VARYING, false, true},
    {"Alltoall", alltoall, EQUAL, false, true},        {"Alltoallv", alltoall, VARYING, false, true},
    {"Alltoallw", alltoall, VARYING_TYPES, false, true}, {"Barrier", barrier, EQUAL, false, false},
};
static const Collective *const ALLREDUCE = &collectives[0], *const REDUCE_LOCAL = &collectives[1];
static int seed, rounds;

static void enter(MPI_Comm chosen) {
    communicator = chosen;
    me = INT(MPI_Comm_rank, communicator);
    members = INT(MPI_Comm_size, communicator);
}

static void check_case(const Collective *collective, int round) {
    form = collective->form;
    salt = hash(random_state, 1);
    snprintf(circumstances, sizeof circumstances,
             "(seed %d, round %d: %s%s, member %d of %d, root %d, %d of %s, operation %d)", seed, round,
             collective->name, in_place ? " in place" : "", me, members, root, count, layout->name, operation);
    collective->check();
}

/* MPICH changes algorithm at 2, 12, 80 and 512 kB in all, and at blocks of 256 bytes and 32 kB. */
static int random_count(const Collective *collective) {
    int kind = random_between(0, 15), element_bytes = layout->first.bytes + layout->second.bytes;
    if (kind < 2) return 0;
    if (kind < 9) return random_between(1, kind < 5 ? 3 : 2 * members + 1);
    int bytes = kind == 15 ? random_between(530000, 600000) : random_between(1, 1 << (kind + 3));
    return bytes / (element_bytes < 4 ? 4 : element_bytes) / (collective->has_block_for_each ? members : 1);
}

static void choose_case(const Collective *collective) {
    bool derived = random_between(0, 1);
    layout = derived ? &words[random_between(0, DERIVED_LAYOUTS - 1)]
                     : &predefined[random_between(0, LENGTH(predefined) - 1)];
    operation = NO_OPERATION;
    if (collective->reduces) do
            operation = random_between(0, NO_OPERATION - 1);
        while (!(operations[operation].families & layout->family));
    root = random_between(0, members - 1);
    in_place = random_between(0, 2) == 0;
    count = random_count(collective);
}

/* Valid cases on which it crashes or truncates. */
static bool breaks_mpich_4_0(const Collective *collective) {
    bool derived = layout->family == DERIVED, padded = layout->extent > layout->first.bytes + layout->second.bytes;
    if (collective->check == reduce) return in_place && root != 0;
    if (collective->check == reduce_scatter)
        return (operation == USER_COMPOSE && (padded || layout->first.offset)) || (in_place && count > 500);
    /* Its ring cuts messages by the extent of each member's own type. */
    if (collective->check == allgather && collective->form == VARYING) return derived && count > 500;
    return !collective->reduces && !derived && padded && count > 500;
}

static void random_cases(void) {
    for (int round = 0; round < rounds; round++) {
        uint64_t of_round = hash(seed, round), own = hash(of_round, rank);
        int colours = of_round % 4;
        enter(colours ? RESULT(MPI_Comm, MPI_Comm_split, WORLD, own % colours, own >> 40) : WORLD);
        for (int index = 0; index < LENGTH(collectives); index++) {
            random_state = hash(of_round, size + index);
            do choose_case(&collectives[index]);
            while (on_mpich_4_0 && breaks_mpich_4_0(&collectives[index]));
            check_case(&collectives[index], round);
        }
        if (colours) MPI_Comm_free(&communicator);
    }
}

static void every_operation_on_every_type(void) {
    enter(WORLD);
    count = 9, in_place = false;
    for (operation = 0; operation < NO_OPERATION; operation++) {
        CHECK(INT(MPI_Op_commutative, operations[operation].handle) == (operation != USER_COMPOSE));
        for (layout = predefined; layout < predefined + LENGTH(predefined); layout++) {
            if (!(operations[operation].families & layout->family)) continue;
            random_state = hash(hash(seed, operation), layout - predefined);
            check_case(REDUCE_LOCAL, -1);
            check_case(ALLREDUCE, -1);
        }
    }
}

static void invalid_arguments(void) {
    double in = 0, out = 0;
    handle_errors_with(MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_ERR_ROOT, MPI_Bcast(&in, 1, MPI_DOUBLE, size, WORLD));
    CHECK_ERROR(MPI_ERR_COUNT, MPI_Bcast(&in, -1, MPI_DOUBLE, 0, WORLD));
    CHECK_ERROR(MPI_ERR_TYPE, MPI_Bcast(&in, 1, MPI_DATATYPE_NULL, 0, WORLD));
    CHECK_ERROR(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL));
    CHECK_ERROR(MPI_ERR_OP, MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_OP_NULL, WORLD));
    CHECK_ERROR(MPI_ERR_OP, MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_BAND, WORLD));
    CHECK_ERROR(MPI_ERR_OP, MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_MAXLOC, WORLD));
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv) {
    start();
    seed = argument_or(argc, argv, 1, 1);
    rounds = argument_or(argc, argv, 2, 4 + 40 / size);
    on_mpich_4_0 = is_mpich_4_0();
    commit_derived_types();
    for (int user = USER_SUM; user <= USER_COMPOSE; user++)
        MPI_Op_create(user_operation, user == USER_SUM, &operations[user].handle);
    RUN(random_cases, every_operation_on_every_type, invalid_arguments);
    for (int user = USER_SUM; user <= USER_COMPOSE; user++) {
        MPI_Op_free(&operations[user].handle);
        CHECK(operations[user].handle == MPI_OP_NULL);
    }
    for (int index = 0; index < DERIVED_LAYOUTS; index++) MPI_Type_free(&words[index].type);
    return finish();
}
