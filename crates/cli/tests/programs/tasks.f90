! Tasks, and record and replay through the module.
program tasks
    use omp_lib
    use raddle_taskgraph
    implicit none
    integer :: x, y, round, bodies, total, i, step
    integer(omp_event_handle_kind) :: event

    x = 0; y = 0; bodies = 0; total = 0
    !$omp parallel
    !$omp single
    do round = 1, 4
        if (raddle_taskgraph_begin(1)) then
            bodies = bodies + 1
            step = 3
            !$omp task depend(inout: x) firstprivate(step) shared(x)
            x = x + step
            step = 0
            !$omp end task
            !$omp task depend(in: x) shared(x, y)
            y = y + x
            !$omp end task
        end if
        call raddle_taskgraph_end(1)
    end do
    !$omp task detach(event) depend(out: total) shared(total)
    total = 1
    ! libomp, which runs this too, may fail an assertion if another thread does this as the task ends.
    call omp_fulfill_event(event)
    !$omp end task
    !$omp taskwait
    !$omp taskloop shared(total) grainsize(7)
    do i = 1, 100
        !$omp atomic
        total = total + i
    end do
    !$omp end single
    !$omp end parallel
    if (y /= 30 .or. total /= 5051) error stop 1

    total = 0
    !$omp teams distribute parallel do num_teams(3) reduction(+: total)
    do i = 1, 100
        total = total + i
    end do
    if (total /= 5050) error stop 2
    print '(i0)', bodies
end program
