! The same calls through each of the three interfaces, which INTERFACE chooses.
module shared
#if INTERFACE == 3
  use mpi_f08
#define HANDLE(kind) type(kind)
#define STATUS type(MPI_Status) :: status
#define SOURCE status%MPI_SOURCE
#else
#if INTERFACE == 2
  use mpi
#else
  include 'mpif.h'
#endif
#define HANDLE(kind) integer
#define STATUS integer :: status(MPI_STATUS_SIZE)
#define SOURCE status(MPI_SOURCE)
#endif
contains
  subroutine check(condition)
    logical :: condition
    if (.not. condition) error stop 'a check failed'
  end subroutine

  subroutine double_on_copy(comm, key, extra, value, copy, is_copied, error)
    HANDLE(MPI_Comm) :: comm
    integer :: key, error
    integer(MPI_ADDRESS_KIND) :: extra, value, copy
    logical :: is_copied
    copy = 2*value + extra
    is_copied = .true.
    error = MPI_SUCCESS
  end subroutine

#if INTERFACE == 3
  subroutine add(first, second, count, datatype)
    use iso_c_binding
    type(c_ptr), value :: first, second
    integer, pointer :: earlier, later
#else
  subroutine add(earlier, later, count, datatype)
    integer :: earlier, later
#endif
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
#if INTERFACE == 3
    call c_f_pointer(first, earlier)
    call c_f_pointer(second, later)
#endif
    call check(count == 1 .and. datatype == MPI_INTEGER)
    later = earlier + later
  end subroutine
end module

program main
  use shared
  implicit none
  integer :: rank, size, error, word, key
  integer(MPI_ADDRESS_KIND) :: value
  logical :: flag
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Request) :: request
  STATUS

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, size, error)

  call MPI_Irecv(word, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request, error)
  call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, size), 0, MPI_COMM_WORLD, error)
  call MPI_Wait(request, status, error)
  call check(SOURCE == mod(rank + size - 1, size))

  word = rank + 1
  call MPI_Op_create(add, .true., op, error)
  call MPI_Allreduce(MPI_IN_PLACE, word, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
  call check(word == size*(size + 1)/2)

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, error)
  call check(flag .and. value >= 32767 .and. value <= huge(word))
  call MPI_Comm_create_keyval(double_on_copy, MPI_COMM_NULL_DELETE_FN, key, 1_MPI_ADDRESS_KIND, error)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 20_MPI_ADDRESS_KIND, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Comm_get_attr(copy, key, value, flag, error)
  call check(flag .and. value == 41)
  call MPI_Comm_free(copy, error)

  call MPI_Finalize(error)
  if (rank == 0) print '(a)', 'ok'
end program
