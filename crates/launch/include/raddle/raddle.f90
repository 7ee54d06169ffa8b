! libraddle for Fortran. The functions are those of raddle.h, with Fortran's strings and arrays. Tables, rows,
! threads and objects are counted from 0.
module raddle
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: raddle_total, raddle_region_start, raddle_region_stop, raddle_session_start
  public :: raddle_session_stop, raddle_session_close, raddle_session_tables
  public :: raddle_session_threads, raddle_session_rows, raddle_session_seconds
  public :: raddle_session_calls, raddle_session_value, raddle_current_cpu, raddle_error
  public :: raddle_session_open, raddle_session_open_regions, raddle_session_table_name
  public :: raddle_session_row_name, raddle_session_row_remarks, raddle_session_total
  public :: raddle_object_count, raddle_object_cpus, raddle_object_bytes, raddle_places
  public :: raddle_pin_thread

  integer, parameter :: raddle_total = -1
  integer, parameter :: needed = 1000

  interface
    integer(c_int) function c_interface_version() &
        bind(c, name='raddle_interface_version')
      import
    end function
    type(c_ptr) function c_error() &
        bind(c, name='raddle_error')
      import
    end function
    integer(c_int) function c_region_start(name, length) &
        bind(c, name='raddle_region_start_padded')
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end function
    integer(c_int) function c_region_stop(name, length) &
        bind(c, name='raddle_region_stop_padded')
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end function
    type(c_ptr) function c_open(group) &
        bind(c, name='raddle_session_open')
      import
      character(kind=c_char), intent(in) :: group(*)
    end function
    type(c_ptr) function c_open_regions(group) &
        bind(c, name='raddle_session_open_regions')
      import
      character(kind=c_char), intent(in) :: group(*)
    end function
    integer(c_int) function raddle_session_start(session) &
        bind(c, name='raddle_session_start')
      import
      type(c_ptr), value :: session
    end function
    integer(c_int) function raddle_session_stop(session) &
        bind(c, name='raddle_session_stop')
      import
      type(c_ptr), value :: session
    end function
    subroutine raddle_session_close(session) &
        bind(c, name='raddle_session_close')
      import
      type(c_ptr), value :: session
    end subroutine
    integer(c_int) function raddle_session_tables(session) &
        bind(c, name='raddle_session_tables')
      import
      type(c_ptr), value :: session
    end function
    integer(c_int) function raddle_session_threads(session, table) &
        bind(c, name='raddle_session_threads')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table
    end function
    integer(c_int) function raddle_session_rows(session, table) &
        bind(c, name='raddle_session_rows')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table
    end function
    real(c_double) function raddle_session_seconds(session, table, thread) &
        bind(c, name='raddle_session_seconds')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table, thread
    end function
    integer(c_int64_t) function raddle_session_calls(session, table, thread) &
        bind(c, name='raddle_session_calls')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table, thread
    end function
    real(c_double) function raddle_session_value(session, table, row, thread) &
        bind(c, name='raddle_session_value')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table, row, thread
    end function
    type(c_ptr) function c_table_name(session, table) &
        bind(c, name='raddle_session_table_name')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table
    end function
    type(c_ptr) function c_row_name(session, table, row) &
        bind(c, name='raddle_session_row_name')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table, row
    end function
    type(c_ptr) function c_row_remarks(session, table, row) &
        bind(c, name='raddle_session_row_remarks')
      import
      type(c_ptr), value :: session
      integer(c_int), value :: table, row
    end function
    real(c_double) function c_total(session, table, name) &
        bind(c, name='raddle_session_total')
      import
      type(c_ptr), value :: session
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: table
    end function
    integer(c_int) function c_object_count(kind) &
        bind(c, name='raddle_object_count')
      import
      character(kind=c_char), intent(in) :: kind(*)
    end function
    integer(c_int) function c_object_cpus(kind, index, cpus, room) &
        bind(c, name='raddle_object_cpus')
      import
      character(kind=c_char), intent(in) :: kind(*)
      integer(c_int), intent(out) :: cpus(*)
      integer(c_int), value :: index, room
    end function
    integer(c_int64_t) function c_object_bytes(kind, index) &
        bind(c, name='raddle_object_bytes')
      import
      character(kind=c_char), intent(in) :: kind(*)
      integer(c_int), value :: index
    end function
    integer(c_int) function c_places(expression, cpus, room) &
        bind(c, name='raddle_places')
      import
      character(kind=c_char), intent(in) :: expression(*)
      integer(c_int), intent(out) :: cpus(*)
      integer(c_int), value :: room
    end function
    integer(c_int) function c_pin_thread(expression) &
        bind(c, name='raddle_pin_thread')
      import
      character(kind=c_char), intent(in) :: expression(*)
    end function
    integer(c_int) function raddle_current_cpu() &
        bind(c, name='raddle_current_cpu')
      import
    end function
  end interface

contains

  ! Fortran runs nothing on loading, so each call that takes a string does this.
  subroutine check_interface()
    logical, save :: is_checked = .false.
    integer :: found
    if (is_checked) return
    found = c_interface_version()
    if (found / 1000 /= needed / 1000 .or. found < needed) then
      write (error_unit, '(5(a, i0), a)') 'raddle: libraddle has interface ', found / 1000, '.', mod(found, 1000), &
        ', and this program needs ', needed / 1000, '.', mod(needed, 1000), ' or a later ', needed / 1000, '.x'
      stop 127
    end if
    is_checked = .true.
  end subroutine

  function terminated(string)
    character(*), intent(in) :: string
    character(len_trim(string) + 1) :: terminated
    call check_interface()
    terminated = trim(string)//c_null_char
  end function

  function text(address)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    text = ''
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [huge(0)])
    do while (letters(len(text) + 1) /= c_null_char)
      text = text//letters(len(text) + 1)
    end do
  end function

  subroutine raddle_region_start(name)
    character(*), intent(in) :: name
    integer :: status
    call check_interface()
    status = c_region_start(name, len(name, c_size_t))
  end subroutine

  subroutine raddle_region_stop(name)
    character(*), intent(in) :: name
    integer :: status
    call check_interface()
    status = c_region_stop(name, len(name, c_size_t))
  end subroutine

  function raddle_error() result(answer)
    character(:), allocatable :: answer
    answer = text(c_error())
  end function

  function raddle_session_open(group) result(answer)
    character(*), intent(in) :: group
    type(c_ptr) :: answer
    answer = c_open(terminated(group))
  end function

  function raddle_session_open_regions(group) result(answer)
    character(*), intent(in) :: group
    type(c_ptr) :: answer
    answer = c_open_regions(terminated(group))
  end function

  function raddle_session_table_name(session, table) result(answer)
    type(c_ptr), intent(in) :: session
    integer, intent(in) :: table
    character(:), allocatable :: answer
    answer = text(c_table_name(session, table))
  end function

  function raddle_session_row_name(session, table, row) result(answer)
    type(c_ptr), intent(in) :: session
    integer, intent(in) :: table, row
    character(:), allocatable :: answer
    answer = text(c_row_name(session, table, row))
  end function

  function raddle_session_row_remarks(session, table, row) result(answer)
    type(c_ptr), intent(in) :: session
    integer, intent(in) :: table, row
    character(:), allocatable :: answer
    answer = text(c_row_remarks(session, table, row))
  end function

  function raddle_session_total(session, table, name) result(answer)
    type(c_ptr), intent(in) :: session
    integer, intent(in) :: table
    character(*), intent(in) :: name
    real(c_double) :: answer
    answer = c_total(session, table, terminated(name))
  end function

  function raddle_object_count(kind) result(answer)
    character(*), intent(in) :: kind
    integer :: answer
    answer = c_object_count(terminated(kind))
  end function

  function raddle_object_cpus(kind, index, cpus) result(answer)
    character(*), intent(in) :: kind
    integer, intent(in) :: index
    integer(c_int), intent(out) :: cpus(:)
    integer :: answer
    answer = c_object_cpus(terminated(kind), index, cpus, size(cpus))
  end function

  function raddle_object_bytes(kind, index) result(answer)
    character(*), intent(in) :: kind
    integer, intent(in) :: index
    integer(c_int64_t) :: answer
    answer = c_object_bytes(terminated(kind), index)
  end function

  function raddle_places(expression, cpus) result(answer)
    character(*), intent(in) :: expression
    integer(c_int), intent(out) :: cpus(:)
    integer :: answer
    answer = c_places(terminated(expression), cpus, size(cpus))
  end function

  function raddle_pin_thread(expression) result(answer)
    character(*), intent(in) :: expression
    integer :: answer
    answer = c_pin_thread(terminated(expression))
  end function
end module
