! Record the tasks of a block once, and replay them each time after:
!
!     if (raddle_taskgraph_begin(1)) then
!         !$omp task depend(out: x)
!         ...
!     end if
!     call raddle_taskgraph_end(1)
!
! The number names the graph. The end waits for all its tasks. A replay skips the block, so its tasks
! get the addresses and firstprivate values of the recording. Compile this file with the program, and
! with OpenMP on. Nothing needs linking: on another OpenMP runtime, the block simply runs each time.
module raddle_taskgraph
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: raddle_taskgraph_begin, raddle_taskgraph_end

    abstract interface
        integer(c_int) function entry_point(location, thread, flags, id) bind(c)
            import :: c_int, c_ptr
            type(c_ptr), value :: location
            integer(c_int), value :: thread, flags, id
        end function
    end interface

    interface
        type(c_funptr) function dlsym(handle, name) bind(c)
            import :: c_char, c_funptr, c_ptr
            type(c_ptr), value :: handle
            character(kind=c_char) :: name(*)
        end function
    end interface

    ! Each thread looks the two entry points up once.
    type(c_funptr), save :: entry_points(2)
    logical, save :: is_looked_up = .false.
    !$omp threadprivate(entry_points, is_looked_up)

contains

    ! True if the caller must create the tasks. With renew, the graph is recorded afresh.
    logical function raddle_taskgraph_begin(id, renew)
        integer, intent(in) :: id
        logical, intent(in), optional :: renew
        procedure(entry_point), pointer :: begin_graph
        integer(c_int) :: flags
        if (.not. is_looked_up) then
            ! A null handle is RTLD_DEFAULT.
            entry_points(1) = dlsym(c_null_ptr, '__kmpc_start_record_task' // c_null_char)
            entry_points(2) = dlsym(c_null_ptr, '__kmpc_end_record_task' // c_null_char)
            is_looked_up = .true.
        end if
        raddle_taskgraph_begin = .true.
        if (.not. c_associated(entry_points(1))) return
        flags = 0
        if (present(renew)) flags = merge(2, 0, renew)
        call c_f_procpointer(entry_points(1), begin_graph)
        raddle_taskgraph_begin = begin_graph(c_null_ptr, 0_c_int, flags, int(id, c_int)) /= 0
    end function

    subroutine raddle_taskgraph_end(id)
        integer, intent(in) :: id
        procedure(entry_point), pointer :: end_graph
        integer(c_int) :: ignored
        if (c_associated(entry_points(2))) then
            call c_f_procpointer(entry_points(2), end_graph)
            ignored = end_graph(c_null_ptr, 0_c_int, 0_c_int, int(id, c_int))
        else
            !$omp taskwait
        end if
    end subroutine

end module
