/* Cartesian topologies. */
#include "check.h"

enum { MOST_DIMENSIONS = 4 };
typedef struct { int dimensions, sides[MOST_DIMENSIONS], periodic[MOST_DIMENSIONS]; } Grid;

static void balanced_dimensions(void) {
    static const struct { int nodes, dimensions, given[MOST_DIMENSIONS], expected[MOST_DIMENSIONS]; } cases[] = {
        {6, 2, {0}, {3, 2}},           {7, 2, {0}, {7, 1}},          {6, 3, {0, 3, 0}, {2, 3, 1}},
        {1, 3, {0}, {1, 1, 1}},        {12, 1, {0}, {12}},           {12, 2, {3, 4}, {3, 4}},
        {16, 3, {0}, {4, 2, 2}},       {72, 2, {0}, {9, 8}},         {180, 2, {0}, {15, 12}},
        {432, 3, {0}, {9, 8, 6}},      {1024, 3, {0}, {16, 8, 8}},   {16384, 3, {0}, {32, 32, 16}},
        {210, 4, {0}, {7, 5, 3, 2}},   {60, 4, {0, 1, 0, 2}, {6, 1, 5, 2}}, {1000003, 2, {0}, {1000003, 1}},
    };
    for (int index = 0; index < LENGTH(cases); index++) {
        int sides[MOST_DIMENSIONS];
        sprintf(circumstances, "(%d nodes)", cases[index].nodes);
        MPI_Dims_create(cases[index].nodes, cases[index].dimensions, memcpy(sides, cases[index].given, sizeof sides));
        CHECK(memcmp(sides, cases[index].expected, sizeof sides) == 0);
    }
}

static int cells_of(Grid grid) {
    int cells = 1;
    for (int axis = 0; axis < grid.dimensions; axis++) cells *= grid.sides[axis];
    return cells;
}

static void locate(Grid grid, int cell, int *coordinates) {
    for (int axis = grid.dimensions - 1; axis >= 0; cell /= grid.sides[axis--])
        coordinates[axis] = cell % grid.sides[axis];
}

static int cell_at(Grid grid, const int *coordinates) {
    int cell = 0;
    for (int axis = 0; axis < grid.dimensions; axis++) {
        int side = grid.sides[axis], wrapped = (coordinates[axis] % side + side) % side;
        if (wrapped != coordinates[axis] && !grid.periodic[axis]) return MPI_PROC_NULL;
        cell = cell * side + wrapped;
    }
    return cell;
}

static int neighbour(Grid grid, int cell, int axis, int step) {
    int coordinates[MOST_DIMENSIONS];
    locate(grid, cell, coordinates);
    coordinates[axis] += step;
    return cell_at(grid, coordinates);
}

static void check_shifts(MPI_Comm communicator, Grid grid, int me, int axis) {
    for (int step = -grid.sides[axis] - 1; step <= grid.sides[axis] + 1; step++) {
        int source, destination, heard = MPI_PROC_NULL;
        MPI_Cart_shift(communicator, axis, step, &source, &destination);
        CHECK(source == neighbour(grid, me, axis, -step) && destination == neighbour(grid, me, axis, step));
        if (step != 1) continue;
        MPI_Sendrecv(&me, 1, MPI_INT, destination, 0, &heard, 1, MPI_INT, source, 0, communicator, MPI_STATUS_IGNORE);
        CHECK(heard == source);
    }
}

/* Frees the communicator too. */
static void check_grid(MPI_Comm communicator, Grid grid, int me) {
    CHECK(INT(MPI_Topo_test, communicator) == MPI_CART && INT(MPI_Cartdim_get, communicator) == grid.dimensions);
    CHECK(INT(MPI_Comm_size, communicator) == cells_of(grid) && INT(MPI_Comm_rank, communicator) == me);
    int found[MOST_DIMENSIONS] = {0}, expected[MOST_DIMENSIONS] = {0};
    Grid reported = {.dimensions = grid.dimensions};
    MPI_Cart_get(communicator, MOST_DIMENSIONS, reported.sides, reported.periodic, found);
    locate(grid, me, expected);
    CHECK(memcmp(&reported, &grid, sizeof grid) == 0 && memcmp(found, expected, sizeof found) == 0);
    for (int cell = 0; cell < cells_of(grid); cell++) {
        MPI_Cart_coords(communicator, cell, MOST_DIMENSIONS, found);
        locate(grid, cell, expected);
        CHECK(memcmp(found, expected, sizeof found) == 0);
        for (int axis = 0; axis < grid.dimensions; axis++)
            found[axis] += grid.periodic[axis] * grid.sides[axis] * (cell % 5 - 2);
        CHECK(INT(MPI_Cart_rank, communicator, found) == cell);
    }
    for (int axis = 0; axis < grid.dimensions; axis++) check_shifts(communicator, grid, me, axis);
    MPI_Comm_free(&communicator);
}

static void check_slice(MPI_Comm communicator, Grid grid, int kept_axes) {
    int kept[MOST_DIMENSIONS], coordinates[MOST_DIMENSIONS], within[MOST_DIMENSIONS];
    Grid slice = {0};
    locate(grid, rank, coordinates);
    for (int axis = 0; axis < grid.dimensions; axis++) {
        if (!(kept[axis] = kept_axes >> axis & 1)) continue;
        slice.sides[slice.dimensions] = grid.sides[axis], slice.periodic[slice.dimensions] = grid.periodic[axis];
        within[slice.dimensions++] = coordinates[axis];
        coordinates[axis] = 0;
    }
    MPI_Comm part = COMM(MPI_Cart_sub, communicator, kept);
    int first = rank;
    MPI_Bcast(&first, 1, MPI_INT, 0, part);
    CHECK(first == cell_at(grid, coordinates));
    check_grid(part, slice, cell_at(slice, within));
}

static void grids(void) {
    for (int round = 0; round < 8; round++) {
        Grid grid = {.dimensions = 1 + round % MOST_DIMENSIONS};
        int cells = round < MOST_DIMENSIONS ? size : random_between(1, size);
        MPI_Dims_create(cells, grid.dimensions, grid.sides);
        CHECK(cells_of(grid) == cells);
        for (int axis = 0; axis < grid.dimensions; axis++) grid.periodic[axis] = random_between(0, 1);
        int kept_axes = random_between(1, (1 << grid.dimensions) - 1);
        MPI_Comm communicator = COMM(MPI_Cart_create, WORLD, grid.dimensions, grid.sides, grid.periodic, false);
        CHECK((communicator == MPI_COMM_NULL) == (rank >= cells));
        if (communicator == MPI_COMM_NULL) continue;
        check_slice(communicator, grid, kept_axes);
        check_grid(COMM(MPI_Comm_dup, communicator), grid, rank);
        MPI_Comm split = COMM(MPI_Comm_split, communicator, 0, 0);
        CHECK(INT(MPI_Topo_test, split) == MPI_UNDEFINED);
        MPI_Comm_free(&split);
        check_grid(communicator, grid, rank);
    }
}

static void reordered_and_mapped_grids(void) {
    Grid ring = {1, {size}, {true}};
    MPI_Comm reordered = COMM(MPI_Cart_create, WORLD, 1, ring.sides, ring.periodic, true);
    check_grid(reordered, ring, INT(MPI_Comm_rank, reordered));

    int cells = (size + 1) / 2, cell = INT(MPI_Cart_map, WORLD, 1, &cells, ring.periodic), owners[cells];
    memset(owners, 0, sizeof owners);
    CHECK(cell == MPI_UNDEFINED || (0 <= cell && cell < cells));
    if (cell != MPI_UNDEFINED) owners[cell] = 1;
    MPI_Allreduce(MPI_IN_PLACE, owners, cells, MPI_INT, MPI_SUM, WORLD);
    for (int index = 0; index < cells; index++) CHECK(owners[index] == 1);
}

static void a_grid_without_dimensions(void) {
    Grid point = {0};
    MPI_Comm communicator = COMM(MPI_Cart_create, WORLD, 0, point.sides, point.periodic, false);
    CHECK((communicator == MPI_COMM_NULL) == (rank > 0));
    if (rank == 0) check_grid(communicator, point, 0);
}

static void invalid_arguments(void) {
    int number;
    handle_errors_with(MPI_ERRORS_RETURN);
    MPI_Comm line = COMM(MPI_Cart_create, WORLD, 1, &size, INTS(false), false), other;
    CHECK(INT(MPI_Topo_test, WORLD) == MPI_UNDEFINED);
    CHECK_ERROR(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, &number));
    CHECK_ERROR(MPI_ERR_TOPOLOGY, MPI_Cart_shift(WORLD, 0, 1, &number, &number));
    CHECK_ERROR(MPI_ERR_DIMS, MPI_Dims_create(7, 3, INTS(0, 3, 0)));
    CHECK_ERROR(MPI_ERR_RANK, MPI_Cart_coords(line, size, 1, &number));
    CHECK_ERROR(MPI_ERR_ARG, MPI_Cart_rank(line, &size, &number));
    CHECK_ERROR(MPI_ERR_ARG, MPI_Cart_create(WORLD, 1, INTS(size + 1), INTS(false), false, &other));
    MPI_Comm_free(&line);
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
}

int main(void) {
    start();
    RUN(balanced_dimensions, grids, reordered_and_mapped_grids, a_grid_without_dimensions, invalid_arguments);
    return finish();
}
