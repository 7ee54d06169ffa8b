! The constructs and routines through Fortran's calling conventions.
program fortran
  use omp_lib
  implicit none
  integer, save :: own = 3
  !$omp threadprivate(own)
  integer :: i, next, total, counts(4), chunk, locked, length
  integer(omp_sched_kind) :: kind
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  real(8) :: field(1000)
  character(16) :: text

  call omp_set_num_threads(3)
  call omp_set_dynamic(.false.)
  call omp_set_max_active_levels(2)
  call omp_set_schedule(omp_sched_dynamic, 5)
  call omp_get_schedule(kind, chunk)
  if (kind /= omp_sched_dynamic .or. chunk /= 5) error stop 1
  if (omp_get_max_threads() /= 3 .or. omp_in_parallel() .or. omp_get_dynamic()) error stop 2
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  next = 100
  total = 0
  counts = 0
  locked = 0

  !$omp parallel
  if (own /= 3 .or. .not. omp_in_parallel()) error stop 3
  if (omp_get_team_size(1) /= 3 .or. omp_get_ancestor_thread_num(1) /= omp_get_thread_num()) error stop 4
  own = omp_get_thread_num()
  !$omp do schedule(runtime) ordered
  do i = 100, 1, -3
    !$omp ordered
    if (i /= next) error stop 5
    next = next - 3
    !$omp end ordered
  end do
  !$omp do schedule(static, 7) reduction(+:total, counts)
  do i = 1, 1000
    total = total + i
    counts(mod(i, 4) + 1) = counts(mod(i, 4) + 1) + 1
  end do
  !$omp do schedule(guided)
  do i = 1, 1000
    call omp_set_nest_lock(nest)
    if (omp_test_nest_lock(nest) /= 2) error stop 6
    call omp_unset_nest_lock(nest)
    call omp_unset_nest_lock(nest)
    call omp_set_lock(lock)
    locked = locked + 1
    call omp_unset_lock(lock)
  end do
  !$omp workshare
  field = 2
  !$omp end workshare
  !$omp end parallel
  if (total /= 500500 .or. any(counts /= 250) .or. locked /= 1000 .or. sum(field) /= 2000) error stop 7

  !$omp parallel
  if (own /= omp_get_thread_num()) error stop 8
  !$omp single
  own = 9
  !$omp end single copyprivate(own)
  if (own /= 9) error stop 9
  !$omp end parallel

  call omp_set_affinity_format("n=%0.2n")
  length = omp_get_affinity_format(text)
  if (length /= 7 .or. text /= "n=%0.2n") error stop 10
  length = omp_capture_affinity(text, "")
  if (length /= 4 .or. text /= "n=00") error stop 11
  call omp_destroy_lock(lock)
  call omp_destroy_nest_lock(nest)
end program
