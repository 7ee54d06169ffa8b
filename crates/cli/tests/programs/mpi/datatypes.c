/* Derived datatypes, held to typemaps that are expanded here: datatypes [SEED [ROUNDS]]. */
#include "check.h"
#include <complex.h>

#define ADDRESSES(...) ((MPI_Aint[]){__VA_ARGS__})
#define TYPES(...) ((MPI_Datatype[]){__VA_ARGS__})
#define TYPE(...) RESULT(MPI_Datatype, __VA_ARGS__)

static MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static void release(MPI_Datatype type) {
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

/* Sends to the right and receives from the left. */
static MPI_Status shift(void *out, int sent, MPI_Datatype sent_as, void *in, int room, MPI_Datatype received_as) {
    return RESULT(MPI_Status, MPI_Sendrecv, out, sent, sent_as, right, 0, in, room, received_as, left, 0, WORLD);
}

static void check_bounds(MPI_Datatype type, long bytes, long lower, long extent) {
    MPI_Aint found;
    MPI_Count found_x;
    CHECK(INT(MPI_Type_size, type) == (bytes > INT32_MAX ? MPI_UNDEFINED : bytes));
    CHECK(RESULT(MPI_Count, MPI_Type_size_x, type) == bytes);
    CHECK(RESULT(MPI_Aint, MPI_Type_get_extent, type, &found) == extent && found == lower);
    CHECK(RESULT(MPI_Count, MPI_Type_get_extent_x, type, &found_x) == extent && found_x == lower);
}

static void check_true_bounds(MPI_Datatype type, long lower, long extent) {
    MPI_Aint found;
    MPI_Count found_x;
    CHECK(RESULT(MPI_Aint, MPI_Type_get_true_extent, type, &found) == extent && found == lower);
    CHECK(RESULT(MPI_Count, MPI_Type_get_true_extent_x, type, &found_x) == extent && found_x == lower);
}

static void check_name(MPI_Datatype type, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    CHECK(INT(MPI_Type_get_name, type, name) == (int)strlen(expected) && strcmp(name, expected) == 0);
}

static void check_elements(MPI_Status *status, MPI_Datatype type, int items, int elements) {
    CHECK(INT(MPI_Get_count, status, type) == items && INT(MPI_Get_elements, status, type) == elements);
    CHECK(RESULT(MPI_Count, MPI_Get_elements_x, status, type) == elements);
}

static void check_envelope(MPI_Datatype type, int combiner, int integers, int addresses, int types) {
    int found[4];
    MPI_Type_get_envelope(type, &found[0], &found[1], &found[2], &found[3]);
    CHECK_INTS(found, integers, addresses, types, combiner);
}

static void predefined_types(void) {
#define BASIC(type, Type) {#type, type, sizeof(Type), sizeof(Type), sizeof(Type)}
#define LOCATED(Type) struct { Type value; int index; }
#define PAIR(type, Type) \
    {#type, type, sizeof(Type) + sizeof(int), sizeof(LOCATED(Type)), offsetof(LOCATED(Type), index) + sizeof(int)}
    const struct { const char *name; MPI_Datatype type; int bytes, extent, true_extent; } types[] = {
        BASIC(MPI_CHAR, char), BASIC(MPI_SIGNED_CHAR, char), BASIC(MPI_UNSIGNED_CHAR, char), BASIC(MPI_BYTE, char),
        BASIC(MPI_PACKED, char), BASIC(MPI_WCHAR, wchar_t), BASIC(MPI_SHORT, short), BASIC(MPI_UNSIGNED_SHORT, short),
        BASIC(MPI_INT, int), BASIC(MPI_UNSIGNED, int), BASIC(MPI_LONG, long), BASIC(MPI_UNSIGNED_LONG, long),
        BASIC(MPI_LONG_LONG_INT, long long), BASIC(MPI_UNSIGNED_LONG_LONG, long long), BASIC(MPI_FLOAT, float),
        BASIC(MPI_DOUBLE, double), BASIC(MPI_LONG_DOUBLE, long double), BASIC(MPI_C_BOOL, bool),
        BASIC(MPI_INT8_T, int8_t), BASIC(MPI_INT16_T, int16_t), BASIC(MPI_INT32_T, int32_t),
        BASIC(MPI_INT64_T, int64_t), BASIC(MPI_UINT8_T, uint8_t), BASIC(MPI_UINT16_T, uint16_t),
        BASIC(MPI_UINT32_T, uint32_t), BASIC(MPI_UINT64_T, uint64_t), BASIC(MPI_C_COMPLEX, float complex),
        BASIC(MPI_C_DOUBLE_COMPLEX, double complex), BASIC(MPI_C_LONG_DOUBLE_COMPLEX, long double complex),
        BASIC(MPI_AINT, MPI_Aint), BASIC(MPI_OFFSET, MPI_Offset), BASIC(MPI_COUNT, MPI_Count),
        PAIR(MPI_2INT, int), PAIR(MPI_SHORT_INT, short), PAIR(MPI_LONG_INT, long), PAIR(MPI_FLOAT_INT, float),
        PAIR(MPI_DOUBLE_INT, double), PAIR(MPI_LONG_DOUBLE_INT, long double),
    };
    for (int index = 0; index < LENGTH(types); index++) {
        strcpy(circumstances, types[index].name);
        check_bounds(types[index].type, types[index].bytes, 0, types[index].extent);
        check_true_bounds(types[index].type, 0, types[index].true_extent);
        check_name(types[index].type, types[index].name);
        check_envelope(types[index].type, MPI_COMBINER_NAMED, 0, 0, 0);
    }
}

static void pairs_travel_without_their_padding(void) {
    LOCATED(short) out[2] = {{1, rank}, {2, -rank}}, in[3];
    memset(in, 0x55, sizeof in);
    MPI_Status status = shift(out, 2, MPI_SHORT_INT, in, 3, MPI_SHORT_INT);
    CHECK(in[0].value == 1 && in[0].index == left && in[1].value == 2 && in[1].index == -left);
    CHECK(((char *)in)[sizeof(short)] == 0x55 && in[2].value == 0x5555);
    CHECK(INT(MPI_Get_count, &status, MPI_SHORT_INT) == 2 && INT(MPI_Get_count, &status, MPI_BYTE) == 12);
}

static void types_by_size(void) {
    const int classes[] = {MPI_TYPECLASS_INTEGER, MPI_TYPECLASS_REAL, MPI_TYPECLASS_COMPLEX}, least[] = {1, 4, 8};
    for (int index = 0; index < LENGTH(classes); index++)
        for (int bytes = least[index]; bytes <= 8 || bytes == 2 * least[index]; bytes *= 2)
            CHECK(INT(MPI_Type_size, TYPE(MPI_Type_match_size, classes[index], bytes)) == bytes);
}

static void names(void) {
    MPI_Datatype type = TYPE(MPI_Type_contiguous, 2, MPI_INT);
    check_name(type, "");
    MPI_Type_set_name(type, "a longer name");
    MPI_Type_set_name(type, "two");
    MPI_Datatype copy = TYPE(MPI_Type_dup, type);
    check_name(type, "two"), check_name(copy, "");
    release(type), release(copy);
}

static void structures_are_padded_as_in_c(void) {
    typedef struct { char letter; double real; short pair[2]; char last; } Record;
    MPI_Aint offsets[] = {0, offsetof(Record, real), offsetof(Record, pair), offsetof(Record, last)};
    MPI_Datatype type = committed(
        TYPE(MPI_Type_create_struct, 4, INTS(1, 1, 2, 1), offsets, TYPES(MPI_CHAR, MPI_DOUBLE, MPI_SHORT, MPI_CHAR)));
    check_bounds(type, 14, 0, sizeof(Record));
    check_true_bounds(type, 0, offsetof(Record, last) + 1);
    Record out[2] = {[1] = {'a', rank + 0.5, {3, 4}, 'z'}}, in[2];
    shift(out, 2, type, in, 2, type);
    CHECK(in[1].letter == 'a' && in[1].real == left + 0.5 && in[1].pair[1] == 4 && in[1].last == 'z');
    release(type);
}

static void partial_items(void) {
    MPI_Datatype type =
        committed(TYPE(MPI_Type_create_struct, 2, INTS(2, 1), ADDRESSES(0, 8), TYPES(MPI_SHORT, MPI_DOUBLE)));
    const int bytes[] = {0, 2, 4, 12, 14, 16, 24};
    for (int elements = 0; elements < LENGTH(bytes); elements++) {
        double out[4] = {0}, in[4];
        MPI_Status status = shift(out, bytes[elements], MPI_PACKED, in, 2, type);
        check_elements(&status, type, elements % 3 ? MPI_UNDEFINED : elements / 3, elements);
    }
    release(type);
}

static void empty_and_huge_types(void) {
    MPI_Datatype empty[] = {
        TYPE(MPI_Type_contiguous, 0, MPI_INT), TYPE(MPI_Type_vector, 0, 2, 3, MPI_INT),
        TYPE(MPI_Type_indexed, 2, INTS(0, 0), INTS(4, 9), MPI_INT),
        TYPE(MPI_Type_create_indexed_block, 0, 2, INTS(5), MPI_INT),
        TYPE(MPI_Type_create_struct, 0, INTS(1), ADDRESSES(8), TYPES(MPI_INT)),
    };
    for (int index = 0; index < LENGTH(empty); index++) {
        int value = 7;
        check_bounds(committed(empty[index]), 0, 0, 0);
        MPI_Status status = shift(&rank, 3, empty[index], &value, 5, empty[index]);
        check_elements(&status, empty[index], 0, 0);
        CHECK(value == 7);
        release(empty[index]);
    }
    MPI_Datatype row = TYPE(MPI_Type_contiguous, 1 << 20, MPI_DOUBLE);
    MPI_Datatype huge = committed(TYPE(MPI_Type_vector, 1 << 20, 1, 2, row));
    check_bounds(huge, 1L << 43, 0, (1L << 44) - (1 << 23));
    release(row), release(huge);
}

static void absolute_addresses(void) {
    static double reals[2];
    int number = rank, *on_heap = malloc(sizeof(int));
    reals[1] = rank + 0.25, *on_heap = -rank;
    MPI_Aint places[] = {RESULT(MPI_Aint, MPI_Get_address, &number), RESULT(MPI_Aint, MPI_Get_address, reals),
                         RESULT(MPI_Aint, MPI_Get_address, on_heap)};
    MPI_Aint second = RESULT(MPI_Aint, MPI_Get_address, &reals[1]);
    CHECK(MPI_Aint_diff(second, places[1]) == sizeof(double) && MPI_Aint_add(places[1], sizeof(double)) == second);
    MPI_Datatype type =
        committed(TYPE(MPI_Type_create_struct, 3, INTS(1, 2, 1), places, TYPES(MPI_INT, MPI_DOUBLE, MPI_INT)));
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(number == left && reals[1] == left + 0.25 && *on_heap == -left);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
    CHECK(number == size - 1 && reals[1] == size - 0.75 && *on_heap == 1 - size);
    release(type), free(on_heap);
}

/* The types are freed in flight, and others made that could take their place. */
static void transposing_with_freed_types(void) {
    for (int side = 3; side <= 300; side *= 100) {
        int *out = malloc(2 * side * side * sizeof(int)), *in = out + side * side;
        for (int index = 0; index < side * side; index++) out[index] = index + rank;
        MPI_Datatype column = TYPE(MPI_Type_vector, side, 1, side, MPI_INT);
        MPI_Datatype columns = committed(TYPE(MPI_Type_create_resized, column, 0, sizeof(int)));
        MPI_Datatype backwards = committed(TYPE(MPI_Type_vector, side, side, -side, MPI_INT));
        MPI_Request requests[2];
        MPI_Irecv(in, side, columns, left, 0, WORLD, &requests[0]);
        MPI_Send_init(out + (side - 1) * side, 1, backwards, right, 0, WORLD, &requests[1]);
        release(column), release(columns), release(backwards);
        MPI_Datatype usurper = committed(TYPE(MPI_Type_contiguous, 2, MPI_CHAR));
        MPI_Barrier(WORLD);
        MPI_Start(&requests[1]);
        for (int index = 0; index < 2; index++) MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
        for (int index = 0; index < side * side; index++)
            CHECK(in[index] == (side - 1 - index % side) * side + index / side + left);
        MPI_Request_free(&requests[1]);
        release(usurper), free(out);
    }
}

static void packing_in_pieces(void) {
    MPI_Datatype alternate = committed(TYPE(MPI_Type_vector, 2, 1, 2, MPI_INT));
    int room = INT(MPI_Pack_size, 1, MPI_CHAR, WORLD) + INT(MPI_Pack_size, 2, alternate, WORLD), position = 0;
    char out[room], in[room], letter;
    MPI_Pack("x", 1, MPI_CHAR, out, room, &position, WORLD);
    MPI_Pack(NULL, 0, MPI_INT, out, room, &position, WORLD);
    MPI_Pack(INTS(rank, 1, 2, 3, 4, 5), 2, alternate, out, room, &position, WORLD);
    MPI_Status status = shift(out, position, MPI_PACKED, in, room, MPI_PACKED);
    int packed = position, numbers[4];
    CHECK(packed <= room && INT(MPI_Get_count, &status, MPI_PACKED) == packed);
    position = 0;
    MPI_Unpack(in, packed, &position, &letter, 1, MPI_CHAR, WORLD);
    MPI_Unpack(in, packed, &position, numbers, 4, MPI_INT, WORLD);
    CHECK(position == packed && letter == 'x');
    CHECK_INTS(numbers, left, 2, 3, 5);
    release(alternate);
}

static void invalid_arguments(void) {
    MPI_Datatype type = MPI_INT;
    handle_errors_with(MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_ERR_TYPE, MPI_Type_free(&type));
    CHECK_ERROR(MPI_ERR_TYPE, MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type));
    CHECK_ERROR(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
    CHECK(MPI_Type_vector(1, -1, 1, MPI_INT, &type) != MPI_SUCCESS);
    CHECK_ERROR(MPI_ERR_ARG, MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type));
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
}

/* Random nested types.
 *
 * A type's bounds are those of its members, padding included, and only a structure adds padding. That is how
 * MPICH reads the standard. Displacements stay aligned, and no block is made of an empty type.
 */

typedef struct { long offset; int bytes; } Entry;
typedef struct {
    MPI_Datatype type;
    bool derived;
    /* What is nested in it. MPICH 4.0 miscounts the elements of both, and the true bounds of the latter. */
    bool has_structure, has_distributed_array;
    Entry *entries;
    int length, alignment;
    long lower, upper;
} Model;

/* A constructor's arguments, in the order of MPI_Type_get_contents. */
enum { MOST_BLOCKS = 4, MOST_DIMENSIONS = 3, MOST_ENTRIES_TO_NEST = 100, GUARD = 0xa5 };
typedef struct {
    int combiner, integer_count, address_count, member_count, integers[4 * MOST_DIMENSIONS + 4];
    MPI_Aint addresses[MOST_BLOCKS];
    Model members[MOST_BLOCKS];
} Recipe;

static long extent_of(const Model *model) { return model->upper - model->lower; }
static long least(long a, long b) { return a < b ? a : b; }
static long greatest(long a, long b) { return a > b ? a : b; }
static int note(Recipe *recipe, int integer) { return recipe->integers[recipe->integer_count++] = integer; }
static long note_address(Recipe *recipe, long address) { return recipe->addresses[recipe->address_count++] = address; }

static int *note_array(Recipe *recipe, int length) {
    recipe->integer_count += length;
    return recipe->integers + recipe->integer_count - length;
}

static void add_block(Model *model, const Model *member, long offset, int copies) {
    model->has_structure |= member->has_structure;
    model->has_distributed_array |= member->has_distributed_array;
    for (; copies--; offset += extent_of(member)) {
        model->lower = model->length ? least(model->lower, offset + member->lower) : offset + member->lower;
        model->upper = model->length ? greatest(model->upper, offset + member->upper) : offset + member->upper;
        model->alignment = greatest(model->alignment, member->alignment);
        model->entries = realloc(model->entries, (model->length + member->length) * sizeof(Entry));
        for (Entry *entry = member->entries; entry < member->entries + member->length; entry++)
            model->entries[model->length++] = (Entry){offset + entry->offset, entry->bytes};
    }
}

static void discard(Model model) {
    if (model.derived) release(model.type);
    free(model.entries);
}

static long random_offset(const Model *member) {
    int reach = 1 + 3 * extent_of(member) / member->alignment;
    return (long)random_between(-reach, 2 * reach) * member->alignment;
}

/* The first block is never empty, so that the type is not. */
static int random_block_length(int block) { return random_between(block == 0, 3); }

static void make_contiguous(Model *model, Recipe *recipe, const Model *old) {
    bool duplicate = recipe->combiner == MPI_COMBINER_DUP;
    int count = duplicate ? 1 : note(recipe, random_between(1, 4));
    add_block(model, old, 0, count);
    model->type = duplicate ? TYPE(MPI_Type_dup, old->type) : TYPE(MPI_Type_contiguous, count, old->type);
}

static void make_vector(Model *model, Recipe *recipe, const Model *old) {
    bool in_bytes = recipe->combiner == MPI_COMBINER_HVECTOR;
    int count = note(recipe, random_between(1, MOST_BLOCKS)), length = note(recipe, random_block_length(0));
    long stride = in_bytes ? note_address(recipe, random_offset(old)) : note(recipe, random_between(-5, 6));
    for (int block = 0; block < count; block++)
        add_block(model, old, block * stride * (in_bytes ? 1 : extent_of(old)), length);
    model->type = in_bytes ? TYPE(MPI_Type_create_hvector, count, length, stride, old->type)
                           : TYPE(MPI_Type_vector, count, length, stride, old->type);
}

static void make_indexed(Model *model, Recipe *recipe, const Model *old) {
    int kind = recipe->combiner, count = note(recipe, random_between(1, MOST_BLOCKS));
    bool equal = kind == MPI_COMBINER_INDEXED_BLOCK || kind == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_bytes = kind == MPI_COMBINER_HINDEXED || kind == MPI_COMBINER_HINDEXED_BLOCK;
    int *lengths = note_array(recipe, equal ? 1 : count), *indices = note_array(recipe, in_bytes ? 0 : count);
    for (int block = 0; block < count; block++) {
        if (block == 0 || !equal) lengths[block] = random_block_length(block);
        long offset = in_bytes ? note_address(recipe, random_offset(old))
                               : (indices[block] = random_between(-6, 12)) * extent_of(old);
        add_block(model, old, offset, lengths[equal ? 0 : block]);
    }
    MPI_Aint *offsets = recipe->addresses;
    if (equal && in_bytes) MPI_Type_create_hindexed_block(count, *lengths, offsets, old->type, &model->type);
    else if (equal) MPI_Type_create_indexed_block(count, *lengths, indices, old->type, &model->type);
    else if (in_bytes) MPI_Type_create_hindexed(count, lengths, offsets, old->type, &model->type);
    else MPI_Type_indexed(count, lengths, indices, old->type, &model->type);
}

static void make_structure(Model *model, Recipe *recipe, const Model *members) {
    MPI_Datatype types[MOST_BLOCKS];
    int count = note(recipe, recipe->member_count), *lengths = note_array(recipe, count);
    for (int block = 0; block < count; block++) {
        types[block] = members[block].type;
        lengths[block] = random_block_length(block);
        add_block(model, &members[block], note_address(recipe, random_offset(&members[block])), lengths[block]);
    }
    model->has_structure = true;
    model->upper += -extent_of(model) & (model->alignment - 1);
    MPI_Type_create_struct(count, lengths, recipe->addresses, types, &model->type);
}

static void make_resized(Model *model, Recipe *recipe, const Model *old) {
    add_block(model, old, 0, 1);
    model->lower = note_address(recipe, random_offset(old));
    model->upper = model->lower + note_address(recipe, old->alignment + labs(random_offset(old)));
    MPI_Type_create_resized(old->type, model->lower, extent_of(model), &model->type);
}

/* Adds the cells whose index in every dimension is in that dimension's set of bits. */
static void add_cells(Model *model, const Model *old, int dimensions, const int *sizes, const int *sets, int order) {
    int cells = 1;
    for (int dimension = 0; dimension < dimensions; dimension++) cells *= sizes[dimension];
    for (int cell = 0; cell < cells; cell++) {
        bool chosen = true;
        for (int step = 0, rest = cell; step < dimensions; step++) {
            int dimension = order == MPI_ORDER_C ? dimensions - 1 - step : step;
            chosen &= sets[dimension] >> rest % sizes[dimension] & 1;
            rest /= sizes[dimension];
        }
        if (chosen) add_block(model, old, cell * extent_of(old), 1);
    }
    model->lower = 0, model->upper = cells * extent_of(old);
}

static int random_order(void) { return random_between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN; }

static void make_subarray(Model *model, Recipe *recipe, const Model *old) {
    int dimensions = note(recipe, random_between(1, MOST_DIMENSIONS)), sets[MOST_DIMENSIONS];
    int *sizes = note_array(recipe, dimensions), *lengths = note_array(recipe, dimensions);
    int *starts = note_array(recipe, dimensions), order = note(recipe, random_order());
    for (int dimension = 0; dimension < dimensions; dimension++) {
        sizes[dimension] = random_between(1, 4);
        lengths[dimension] = random_between(1, sizes[dimension]);
        starts[dimension] = random_between(0, sizes[dimension] - lengths[dimension]);
        sets[dimension] = ((1 << lengths[dimension]) - 1) << starts[dimension];
    }
    add_cells(model, old, dimensions, sizes, sets, order);
    MPI_Type_create_subarray(dimensions, sizes, lengths, starts, order, old->type, &model->type);
}

static void make_distributed_array(Model *model, Recipe *recipe, const Model *old) {
    int *processes = note_array(recipe, 1), *process = note_array(recipe, 1), sets[MOST_DIMENSIONS] = {0};
    int dimensions = note(recipe, random_between(1, MOST_DIMENSIONS));
    int *sizes = note_array(recipe, dimensions), *distributions = note_array(recipe, dimensions);
    int *arguments = note_array(recipe, dimensions), *grid = note_array(recipe, dimensions);
    int order = note(recipe, random_order());
    *processes = 1, *process = 0, model->has_distributed_array = true;
    for (int dimension = 0; dimension < dimensions; dimension++) {
        int kind = INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE)[random_between(0, 2)];
        int cells = sizes[dimension] = random_between(1, 13 - 3 * dimensions);
        int sharers = grid[dimension] = kind == MPI_DISTRIBUTE_NONE ? 1 : random_between(1, 3);
        int extra = random_between(-1, 2), coordinate = random_between(0, sharers - 1);
        int block = (kind == MPI_DISTRIBUTE_CYCLIC ? 1 : (cells + sharers - 1) / sharers) + greatest(extra, 0);
        distributions[dimension] = kind;
        arguments[dimension] = extra < 0 || kind == MPI_DISTRIBUTE_NONE ? MPI_DISTRIBUTE_DFLT_DARG : block;
        for (int index = 0; index < cells; index++) sets[dimension] |= (index / block % sharers == coordinate) << index;
        *processes *= sharers, *process = *process * sharers + coordinate;
    }
    add_cells(model, old, dimensions, sizes, sets, order);
    MPI_Type_create_darray(*processes, *process, dimensions, sizes, distributions, arguments, grid, order, old->type,
                           &model->type);
}

static void check_contents(MPI_Datatype type, const Recipe *recipe) {
    Recipe found;
    MPI_Datatype types[MOST_BLOCKS];
    int integers = recipe->integer_count, addresses = recipe->address_count, members = recipe->member_count;
    check_envelope(type, recipe->combiner, integers, addresses, members);
    MPI_Type_get_contents(type, integers, addresses, members, found.integers, found.addresses, types);
    CHECK(memcmp(found.integers, recipe->integers, integers * sizeof(int)) == 0);
    CHECK(memcmp(found.addresses, recipe->addresses, addresses * sizeof(MPI_Aint)) == 0);
    for (int index = 0; index < members; index++) {
        const Model *member = &recipe->members[index];
        if (!member->derived) CHECK(types[index] == member->type);
        check_bounds(types[index], INT(MPI_Type_size, member->type), member->lower, extent_of(member));
        if (member->derived) release(types[index]);
    }
}

typedef struct { long bytes, lower, upper; } Span;

static Span span_of(const Model *model) {
    Span span = {0, INT32_MAX, INT32_MIN};
    for (Entry *entry = model->entries; entry < model->entries + model->length; entry++)
        span = (Span){span.bytes + entry->bytes, least(span.lower, entry->offset),
                      greatest(span.upper, entry->offset + entry->bytes)};
    return span;
}

static Model random_model(int depth);

static Model random_member(int depth) {
    for (;;) {
        Model model = random_model(random_between(0, 3) ? depth : 0);
        if (model.length && model.length <= MOST_ENTRIES_TO_NEST && extent_of(&model) < 2000) return model;
        discard(model);
    }
}

static Model random_model(int depth) {
    static const struct { int combiner; void (*make)(Model *, Recipe *, const Model *); } constructors[] = {
        {MPI_COMBINER_DUP, make_contiguous},        {MPI_COMBINER_CONTIGUOUS, make_contiguous},
        {MPI_COMBINER_VECTOR, make_vector},         {MPI_COMBINER_HVECTOR, make_vector},
        {MPI_COMBINER_INDEXED, make_indexed},       {MPI_COMBINER_HINDEXED, make_indexed},
        {MPI_COMBINER_INDEXED_BLOCK, make_indexed}, {MPI_COMBINER_HINDEXED_BLOCK, make_indexed},
        {MPI_COMBINER_STRUCT, make_structure},      {MPI_COMBINER_RESIZED, make_resized},
        {MPI_COMBINER_SUBARRAY, make_subarray},     {MPI_COMBINER_DARRAY, make_distributed_array},
    };
    if (depth == 0) {
        int power = random_between(0, 3), bytes = 1 << power;
        Entry *entry = malloc(sizeof(Entry));
        *entry = (Entry){0, bytes};
        MPI_Datatype type = TYPES(MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE)[power];
        return (Model){.type = type, .entries = entry, .length = 1, .alignment = bytes, .upper = bytes};
    }
    int choice = random_between(0, LENGTH(constructors) - 1);
    Model model = {.derived = true, .alignment = 1};
    Recipe recipe = {.combiner = constructors[choice].combiner};
    recipe.member_count = recipe.combiner == MPI_COMBINER_STRUCT ? random_between(1, MOST_BLOCKS) : 1;
    for (int index = 0; index < recipe.member_count; index++) recipe.members[index] = random_member(depth - 1);
    constructors[choice].make(&model, &recipe, recipe.members);

    Span span = span_of(&model);
    check_bounds(model.type, span.bytes, model.lower, extent_of(&model));
    if (model.length && !(model.has_distributed_array && is_mpich_4_0()))
        check_true_bounds(model.type, span.lower, span.upper - span.lower);
    check_contents(model.type, &recipe);
    for (int index = 0; index < recipe.member_count; index++) discard(recipe.members[index]);
    return model;
}

/* Copies the first `length` entries between a buffer and a stream, and returns the bytes copied. */
static int copy_entries(const Model *model, int length, char *buffer, char *stream, bool to_stream) {
    int bytes = 0;
    for (Entry *entry = model->entries; entry < model->entries + length; bytes += entry++->bytes)
        if (to_stream) memcpy(stream + bytes, buffer + entry->offset, entry->bytes);
        else memcpy(buffer + entry->offset, stream + bytes, entry->bytes);
    return bytes;
}

static bool overlaps(const Model *model, Span span) {
    char *covered = calloc(span.upper - span.lower, 1);
    long distinct = 0;
    for (Entry *entry = model->entries; entry < model->entries + model->length; entry++)
        memset(covered + entry->offset - span.lower, 1, entry->bytes);
    for (long index = 0; index < span.upper - span.lower; index++) distinct += covered[index];
    free(covered);
    return distinct < span.bytes;
}

/* Takes packed data to be the entries' bytes in order, as it is on a homogeneous cluster. */
static void check_transfers(const Model *item, int count) {
    Model all = {0};
    add_block(&all, item, 0, count);
    Span span = span_of(&all);
    long room = span.upper - span.lower + 16, origin = 8 - span.lower;
    char *buffer = malloc(room), *image = malloc(room), *expected = malloc(span.bytes), *stream = malloc(span.bytes);
    for (long index = 0; index < room; index++) buffer[index] = index * 37 + (index >> 8);
    copy_entries(&all, all.length, buffer + origin, expected, true);

    int position = 0;
    CHECK(INT(MPI_Pack_size, count, item->type, WORLD) >= span.bytes);
    MPI_Pack(buffer + origin, count, item->type, stream, span.bytes, &position, WORLD);
    CHECK(position == span.bytes && memcmp(stream, expected, span.bytes) == 0);
    shift(buffer + origin, count, item->type, memset(stream, 0, span.bytes), span.bytes, MPI_PACKED);
    CHECK(memcmp(stream, expected, span.bytes) == 0);

    /* Receiving into entries that overlap is erroneous. */
    for (int way = 0; way < 3 && !overlaps(&all, span); way++) {
        int length = way < 2 ? all.length : random_between(0, all.length);
        memset(buffer, GUARD, room), memset(image, GUARD, room);
        int bytes = copy_entries(&all, length, image + origin, stream, false);
        if (way == 0) {
            position = 0;
            MPI_Unpack(stream, bytes, &position, buffer + origin, count, item->type, WORLD);
            CHECK(position == bytes);
        } else {
            MPI_Status status = shift(stream, bytes, MPI_PACKED, buffer + origin, count, item->type);
            int items = length % item->length ? MPI_UNDEFINED : length / item->length;
            CHECK(INT(MPI_Get_count, &status, item->type) == items);
            if (!(item->has_structure || item->has_distributed_array) || !is_mpich_4_0())
                check_elements(&status, item->type, items, length);
        }
        CHECK(memcmp(buffer, image, room) == 0);
    }
    free(buffer), free(image), free(expected), free(stream), free(all.entries);
}

static int seed, rounds;

static void random_types(void) {
    for (int round = 0; round < rounds; round++) {
        sprintf(circumstances, "(seed %d, round %d)", seed, round);
        random_state = hash(seed, round);
        Model model = random_model(1 + round % 4);
        MPI_Type_commit(&model.type);
        if (model.length) check_transfers(&model, random_between(1, 3));
        discard(model);
    }
}

int main(int argc, char **argv) {
    start();
    seed = argument_or(argc, argv, 1, 1);
    rounds = argument_or(argc, argv, 2, 40 + 1000 / size);
    RUN(predefined_types, pairs_travel_without_their_padding, types_by_size, names, structures_are_padded_as_in_c,
        partial_items, empty_and_huge_types, absolute_addresses, transposing_with_freed_types, packing_in_pieces,
        invalid_arguments, random_types);
    return finish();
}
