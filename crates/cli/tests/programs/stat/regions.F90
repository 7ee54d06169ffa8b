! Prints what it finds of the machine and of a session, and marks a region.
program regions
#ifndef LIKWID
  use raddle
  use iso_c_binding
#endif
  implicit none
  character(20) :: name = 'padded'
#ifdef LIKWID
  call likwid_markerInit()
  call likwid_markerStartRegion(name)
  call likwid_markerStopRegion('padded')
  call likwid_markerClose()
#else
  type(c_ptr) :: session
  integer :: cpus(1)
  call raddle_region_start(name)
  session = raddle_session_open('task-clock')
  if (raddle_session_start(session) /= 0) stop 1
  if (raddle_places('threads', cpus) < 1) stop 2
  if (raddle_pin_thread('99999') /= -1) stop 3
  if (index(raddle_error(), '99999') == 0) stop 4
  if (raddle_session_stop(session) /= 0) stop 5
  print '(a, 2l2)', raddle_session_row_name(session, 0, 0), raddle_session_total(session, 0, 'task-clock') > 0, &
    raddle_session_value(session, 0, 0, raddle_total) > 0
  call raddle_session_close(session)
  call raddle_region_stop('padded')
#endif
end program
