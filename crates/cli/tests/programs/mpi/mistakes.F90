! A type mismatch, marked as in mistakes.c.
program mistakes
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: rank, error, words(2) = 0
  real :: numbers(2)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) call MPI_Send(words, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error) ! // type-mismatch
  if (rank == 1) call MPI_Recv(numbers, 2, MPI_REAL, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! // type-mismatch
  call MPI_Finalize(error)
end program
