! A late sender, through each of Fortran's interfaces.
program late
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: rank, error, round
#ifdef F08
  type(MPI_Request) :: requests(1)
#else
  integer :: requests(1)
#endif
  double precision :: data(1000), start
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  data = 0
  do round = 1, 10
    if (rank == 0) then
      start = MPI_Wtime()
      do while (MPI_Wtime() < start + 0.02)
      end do
      call MPI_Send(data, 1000, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, error)
    else
      call MPI_Recv(data, 1000, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! late_sender
    end if
  end do
  if (rank == 0) call MPI_Send_init(data, 20, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, requests(1), error)
  if (rank == 1) call MPI_Recv_init(data, 20, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, requests(1), error)
  call MPI_Startall(1, requests, error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  call MPI_Request_free(requests(1), error)
  call MPI_Finalize(error)
end program
